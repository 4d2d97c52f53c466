"""`python -m fairaudit` is the `fairaudit` command."""

from fairaudit.cli.main import main

if __name__ == "__main__":
    main()
