from synth._cli import app

app(prog_name="python -m synth")
