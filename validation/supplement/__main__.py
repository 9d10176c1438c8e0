from validation._cli import run_study
from validation.supplement import compute

run_study("supplement", compute)
