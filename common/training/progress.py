"""How far a run has come. It is saved with every checkpoint, so early stopping and the logs carry on exactly."""

from dataclasses import dataclass, field


@dataclass
class Progress:
    step: int = 0
    samples: int = 0
    seconds: float = 0.0  # spent on steps, compiling included; not on validation or saving
    unlogged_loss: float = 0.0
    unlogged_samples: int = 0
    validations: list[list[float]] = field(default_factory=list)  # [step, merit], where higher is better
    calibration: list[float] = field(default_factory=list)  # of this step's weights: a `Calibration`, or empty for none

    def best_step(self, every: int = 1) -> int:
        """Among the validations at multiples of `every`; the earliest of equals. Without any, the latest step."""
        regular = [one for one in self.validations if one[0] % every == 0]
        return int(max(regular, key=lambda one: one[1])[0]) if regular else self.step

    def worth_keeping(self, step: int, every: int) -> set[int]:
        """The checkpoints that a run needs to end at `step`, or to go on from it."""
        then = Progress(step, validations=[one for one in self.validations if one[0] <= step])
        return {step, then.best_step(), then.best_step(every)}

    def out_of_patience(self, every: int, patience: int) -> bool:
        best = self.best_step(every)
        return 0 < patience <= sum(step > best and step % every == 0 for step, _ in self.validations)

    def forget_closing_validation(self, every: int) -> None:
        """A run that ended between validations had one more, which a longer run would not have had."""
        self.validations = [one for one in self.validations if one[0] % every == 0]
