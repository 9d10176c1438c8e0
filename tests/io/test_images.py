import imagecodecs
import numpy as np
import pytest
import tifffile

from tfmuq import InputError, read_image

RNG = np.random.default_rng(0)
FRAMES = (100 + 4000 * RNG.random((5, 20, 30)) ** 8).astype(np.uint16)
BEADS = FRAMES[0]
EMPTY = np.zeros_like(BEADS)
OPAQUE = BEADS.T.reshape(BEADS.shape)  # an alpha plane that is not constant


def tiff(folder, pixels, **options):
    tifffile.imwrite(folder / "image.tif", pixels, **options)
    return folder / "image.tif"


@pytest.mark.parametrize(
    ("pixels", "options"),
    [
        (BEADS, {"compression": "lzw"}),
        (BEADS, {"byteorder": ">"}),
        (BEADS, {"bigtiff": True, "tile": (16, 16)}),
        (BEADS.astype(np.float32), {}),
        (BEADS[None, None], {}),
        (np.dstack([BEADS] * 3), {"photometric": "rgb"}),
        (np.dstack([EMPTY, BEADS, EMPTY]), {"photometric": "rgb"}),
        (np.dstack([BEADS, EMPTY, BEADS, OPAQUE]), {"photometric": "rgb"}),
        (
            np.stack([BEADS] * 3),
            {"photometric": "rgb", "planarconfig": 2, "metadata": None},
        ),
        (~BEADS, {"photometric": "miniswhite"}),
        (BEADS, {"photometric": "miniswhite"}),
    ],
)
def test_every_way_to_store_one_picture_reads_the_same(tmp_path, pixels, options):
    image = read_image(tiff(tmp_path, pixels, **options))
    np.testing.assert_array_equal(image, BEADS)
    assert image.dtype.isnative


@pytest.mark.parametrize(
    "planes", [[BEADS], [BEADS, OPAQUE], [BEADS] * 3, [EMPTY, BEADS, EMPTY, OPAQUE]]
)
def test_png_keeps_sixteen_bits(tmp_path, planes):
    path = tmp_path / "image.PNG"
    path.write_bytes(imagecodecs.png_encode(np.dstack(planes)))
    np.testing.assert_array_equal(read_image(path), BEADS)


@pytest.mark.parametrize(
    ("count", "options"),
    [
        (5, {}),
        (2, {"imagej": True, "metadata": {"axes": "ZYX"}}),
        (5, {"ome": True, "metadata": {"axes": "TYX"}}),
        (3, {"photometric": "rgb", "planarconfig": "separate"}),
        (4, {"photometric": "rgb", "planarconfig": "separate"}),
    ],
)
def test_a_lone_extra_axis_is_frames(tmp_path, count, options):
    path = tiff(tmp_path, FRAMES[:count], **options)
    np.testing.assert_array_equal(read_image(path), FRAMES[:count])


def test_appended_frames_are_all_read(tmp_path):
    for frame in FRAMES:
        path = tiff(tmp_path, frame, append=True)
    np.testing.assert_array_equal(read_image(path), FRAMES)


def test_images_of_different_sizes_in_one_file_are_refused(tmp_path):
    tiff(tmp_path, BEADS)
    with pytest.raises(InputError, match="2 separate images"):
        read_image(tiff(tmp_path, BEADS[:7], append=True))


@pytest.mark.parametrize(
    ("axes", "pixels", "cause"),
    [
        ("CYX", FRAMES[:2], "2 channels"),
        ("TZYX", FRAMES[:4].reshape(2, 2, 20, 30), "2 time points by 2 slices"),
    ],
)
def test_ambiguous_stacks_are_refused(tmp_path, axes, pixels, cause):
    with pytest.raises(InputError, match=cause):
        read_image(tiff(tmp_path, pixels, imagej=True, metadata={"axes": axes}))


@pytest.mark.parametrize("options", [{}, {"imagej": True}, {"metadata": None}])
@pytest.mark.parametrize("kept", [0, 0.001, 0.1, 0.5])
def test_a_truncated_stack_is_refused(tmp_path, options, kept):
    path = tiff(tmp_path, FRAMES, **options)
    content = path.read_bytes()
    path.write_bytes(content[: int(kept * len(content))])
    with pytest.raises(InputError, match=r"image\.tif"):
        read_image(path)


def test_a_missing_file_and_a_folder_are_named(tmp_path):
    with pytest.raises(InputError, match=r"absent\.tif does not exist"):
        read_image(tmp_path / "absent.tif")
    with pytest.raises(InputError, match="is not a file"):
        read_image(tmp_path)


def test_files_written_by_other_programs(data):
    frames = {"ij_pair": (2,), "three_frames": (3,), "three_frames_default": (3,)}
    paths = sorted((data / "formats" / "made").iterdir())
    assert len(paths) > 30
    for path in paths:
        if path.stem == "ij_hyper":
            with pytest.raises(InputError, match="2 channels"):
                read_image(path)
            continue
        image = read_image(path)
        assert image.shape == (*frames.get(path.stem, ()), 32, 48), path
        # Each holds a ramp that rises in reading order.
        ramp = image.reshape(-1, 32 * 48)[0]
        assert np.corrcoef(ramp, np.arange(ramp.size))[0, 1] > 0.999, path
