"""python -m stridewise PROGRAM: run a program as it is, and say what is wrong with its tensors."""

from stridewise._doctor.runner import main

main()
