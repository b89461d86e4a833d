from lipdyna.cli.main import main

main()
