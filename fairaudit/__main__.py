"""`python -m fairaudit` is the `fairaudit` command."""

from fairaudit.cli.main import run

if __name__ == "__main__":
    run()
