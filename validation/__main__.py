from validation._cli import run_suite

run_suite()
