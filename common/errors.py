"""What users are meant to read when something happens or goes wrong."""

import logging

LOG = logging.getLogger("newsjax")


class UserError(Exception):
    """A mistake that the user can mend. The message names the file, line, column or key, and the mend."""


class Interrupted(Exception):
    """A signal stopped training, which saved its state first."""

    def __init__(self, signal: int, step: int) -> None:
        super().__init__(f"Stopped and saved at step {step}. The same command resumes.")
        self.signal = signal
