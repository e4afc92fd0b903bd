"""An MRI simulator: a Pulseq sequence and a phantom go in, and a signal and an image come out.

`simulate` returns the signal, and `run` a `Result` that also has the final magnetisation, the trajectory and the
images. Lengths are in metres, times in seconds and off-resonance in rad/s. Results are NumPy arrays.
"""

from fusewise.mri._phantom import Phantom
from fusewise.mri._result import Result, reconstruct
from fusewise.mri._sequence import Sequence
from fusewise.mri._simulation import Explanation, explain, run, simulate

__all__ = ["Explanation", "Phantom", "Result", "Sequence", "explain", "reconstruct", "run", "simulate"]
