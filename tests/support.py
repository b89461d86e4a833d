"""What many tests share."""

# Small enough to compile and run in seconds. Tests that keep these shapes share compiled code.
TINY = {
    "steps": 60,
    "warmup_steps": 40,
    "head_start_steps": 0,
    "updates_per_step": 1,
    "update_every": 5,
    "refit_every": 10,
    "batch_size": 16,
    "width": 16,
    "actor_width": 16,
    "depth": 1,
    "horizon": 2,
    "start_horizon": 2,
    "model_width": 16,
    "model_depth": 1,
    "model_batch_size": 16,
    "model_steps": 10,
    "model_first_steps": 10,
    "imagined_rows": 100,
    "eval_episodes": 1,
}


def as_flags(settings):
    return [part for name, value in settings.items() for part in (f"--{name.replace('_', '-')}", str(value))]
