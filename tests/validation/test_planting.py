import synth
from validation._methods import Pair, analyse
from validation._metrics import relative_error
from validation.real._planting import plant


def planted(name, **options):
    scene = synth.scene(name, size=384, pixel_size=0.13, rng=0, **options)
    pair = Pair(
        reference=scene.reference,
        deformed=scene.deformed[0],
        pixel_size=scene.pixel_size,
        substrate=scene.substrate,
        label=name,
    )
    return plant(pair, analyse(pair, "adaptive", 0), 0)


def test_adhesions_are_found_where_they_were_planted_despite_drift():
    maps = planted("no_cell", drift=(2.0, -1.5)).smoothed
    assert relative_error(maps.mean, maps.truth) < 0.25


def test_nothing_is_planted_under_a_monolayer():
    assert planted("monolayer", rms=400, smoothness=2) is None
