"""newsjax from a checkout, installed or not. `python launch.py --help` lists the modes and flags."""

from newsjax.cli import run

if __name__ == "__main__":
    run()
