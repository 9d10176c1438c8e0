from validation._cli import run_study
from validation.compare import compute

run_study("compare", compute)
