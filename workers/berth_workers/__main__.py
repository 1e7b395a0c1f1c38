"""`python -m berth_workers` is the command `berth`."""

from berth_workers.cli.main import main

if __name__ == "__main__":
    main()
