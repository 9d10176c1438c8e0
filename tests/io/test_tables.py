import numpy as np
import pytest

import tfmuq
from tfmuq import InputError
from tfmuq.io import read_table
from tfmuq.io._tables import _grid, _text

# The truth, in px with y down, on 4 rows and 5 columns. Nothing in it is symmetric.
X, Y = np.meshgrid(16.0 + 16 * np.arange(5), 24.0 + 16 * np.arange(4))
U, V = np.random.default_rng(0).normal(size=(2, 4, 5)).round(4)
U, V = U + 3, V - 2
UP = Y[::-1]
ZERO = np.zeros_like(U)
GAP = (X == 32) & (Y == 24)
PX = {"pixel_size": 0.5, "units": "px", "y_axis": "down"}


def rows(*columns, delimiter=",", order="C"):
    table = np.transpose([np.ravel(column + ZERO, order) for column in columns])
    return "".join(delimiter.join(f"{v:.10g}" for v in row) + "\n" for row in table)


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "table.txt").write_bytes(text.encode())
        return read_table(tmp_path / "table.txt", **options)

    return read


def assert_truth(u, *, origin=0.0, missing=ZERO > 0, frame=0, scale=1):
    """At 0.5 µm a pixel; `origin` is where the format puts the first pixel."""
    if origin is not None:
        np.testing.assert_allclose(u.x, 0.5 * (X[0] - origin))
        np.testing.assert_allclose(u.y, 0.5 * (Y[:, 0] - origin))
    np.testing.assert_array_equal(u.valid[frame], ~missing)
    for found, drift, truth in (u.ux, u.drift_x, U), (u.uy, u.drift_y, V):
        truth = np.where(missing, np.nan, 0.5 * scale * truth)
        assert drift[frame] == pytest.approx(np.nanmedian(truth))
        np.testing.assert_allclose(found[frame] + drift[frame], truth)


PLAIN = "x,y,ux,uy\n" + rows(X, Y, U, V)


def test_a_window_is_recorded_only_if_it_is_given(read):
    assert "table_window" not in read(PLAIN, **PX).settings
    assert read(PLAIN, window=0, **PX).settings["table_window"] == 0
    for window in -1, np.nan:
        with pytest.raises(InputError, match="0 or more"):
            read(PLAIN, window=window, **PX)


BODY = PLAIN.splitlines(keepends=True)[1:]


@pytest.mark.parametrize(
    "text",
    [
        PLAIN,
        rows(X, Y, U, V, delimiter="   "),
        rows(X, Y, U, V, delimiter=" ").replace(".", ","),
        "# X Y U V\n" + rows(X, Y, U, V, order="F"),
        "x,y,dx,dy\n" + "".join(reversed(BODY)),
        "\ufeff" + PLAIN.replace("\n", ",,\r\n,,,\r\n"),
        "sep=;\n" + PLAIN.replace(",", ";").replace(".", ","),
        "Gel 3, x and y as in the image\nsize,512,512,\n\n" + PLAIN + "The end\n",
        '"' + PLAIN.replace(",", '";"').replace("\n", '"\n"').replace(";", ",")[:-1],
        "v\tsnr\tY (px)\tX (px)\tu\n" + rows(V, 7.5, Y, X, U, delimiter="\t"),
        "cell,x,y,u,v\n" + "".join("a b," + line for line in BODY),
        PLAIN.replace("-", "−"),
        "x [px] y [px] u [px] v [px]\n" + rows(X, Y, U, V, delimiter=" "),
    ],
)
def test_a_plain_table_reads_the_same_however_it_was_saved(read, text):
    u = read(text, **PX)
    assert_truth(u)
    assert np.isnan(u.ux_std).all()
    assert u.settings == {
        "table_format": "plain",
        "table_units": "px",
        "y_axis": "down",
        "pixel_size": 0.5,
    }


@pytest.mark.parametrize(
    ("header", "place", "move", "options"),
    [
        ("x_um,y_um,ux_um,uy_um", 0.5, 0.5, {}),
        ("x [µm],y [µm],u [nm],v [nm]", 0.5, 500, {}),
        ("x,y,u,v\nmm,mm,microns,microns", 5e-4, 0.5, {}),
        ("x_px,y_px,u,v", 1, 0.5, {"pixel_size": 0.5, "units": "µm"}),
        ("x (m),y (m),u (um/min),v (um/min)", 5e-7, 0.25, {"frame_interval": 120}),
        ("x,y,vx,vy", 0.5, 0.05, {"units": "um", "frame_interval": 10}),
    ],
)
def test_units_come_from_the_header(read, header, place, move, options):
    text = header + "\n" + rows(place * X, place * Y, move * U, move * V)
    assert_truth(read(text, y_axis="down", **options))


def test_an_upward_y_is_mirrored_and_so_is_its_component(read):
    assert_truth(read(rows(X, UP, U, -V), **PX | {"y_axis": "up"}))


def test_error_bars_and_frames_come_from_their_columns(read):
    text = "frame,x,y,u,v,u_std,sigma_v\n" + "".join(
        rows(n, X, Y, n * U, n * V, 0.2, Y) for n in (10, 2)
    )
    u = read(text, **PX)
    assert_truth(u, scale=2)
    assert_truth(u, frame=1, scale=10)
    np.testing.assert_allclose(u.ux_std, 0.1)
    np.testing.assert_allclose(u.uy_std[1], 0.5 * Y)


@pytest.mark.parametrize(
    "text",
    [
        PLAIN.replace(BODY[1], ""),
        PLAIN.replace(BODY[1], "32,24,,\n"),
        PLAIN.replace(BODY[1], "32,24,#N/A,-\n"),
        "x,y,u,v,valid\n" + rows(X, Y, U, V, ~GAP),
        "x,y,u,v,flag\n" + rows(X, Y, U, V, 2 * GAP),
        "x,y,u,v,Filled\n"
        + rows(X, Y, U, V, GAP).replace("1\n", "TRUE\n").replace("0\n", "FALSE\n"),
    ],
)
def test_absent_and_flagged_vectors_are_missing(read, text):
    assert_truth(read(text, **PX), missing=GAP)


def test_a_first_row_with_a_gap_is_not_taken_for_a_header(read):
    u = read("16,24,n/a,\t1\n" + "".join(BODY[1:]), **PX)
    assert_truth(u, missing=(X == 16) & (Y == 24))


def test_zeros_are_missing_where_they_mask_but_not_where_they_are_rounded(read):
    kept = X > 16
    assert_truth(read(rows(X, Y, U * kept, V * kept), **PX), missing=~kept)
    assert read(rows(X, Y, (X / 1e4 - 0.002).round(3), 0), **PX).valid.all()


def test_the_grid_survives_rounding_and_a_missing_column(read):
    x = np.round(16 + 5.4 * np.array([0, 1, 2, 4, 5]))
    u = read(rows(x, Y, U, V), **PX)
    np.testing.assert_allclose(u.x, 0.5 * (16 + 5.4 * np.arange(6)))
    assert u.valid[0].all(axis=0).tolist() == [True, True, True, False, True, True]


def imagej(flags):
    columns = X, Y, U, V, np.hypot(U, V), 0, 0.9, *[0.5] * 8, flags
    return rows(*columns, delimiter=" ").replace("\n", " \n")


@pytest.mark.parametrize("flag", [-1, -2, -22, 999, 9999])
def test_imagej_needs_only_the_pixel_size(read, flag):
    u = read(imagej(np.where(GAP, flag, 21 * (X > 50))), pixel_size=0.5)
    assert_truth(u, origin=0.5, missing=GAP)
    assert u.settings["table_format"] == "ImageJ PIV"


@pytest.mark.parametrize(
    ("header", "marks"),
    [
        ("# x\ty\tu\tv\tflags\tmask\n", (GAP, 0)),
        ("# x\ty\tu\tv\tflags\tmask\n", (0, GAP)),
        ("# x\ty\tu\tv\tsig2noise\tmask\n", (1.7, GAP)),
        ("# x\ty\tu\tv\tmask\n", (GAP,)),
        ("x\ty\tu\tv\tmask\tflags\tid\n", (0, GAP, X)),
        ("", (GAP,)),
        ("", (1.7, GAP)),
    ],
)
def test_openpiv_is_asked_for_units_direction_and_time(read, header, marks):
    text = header + rows(X, UP, U / 4, -V / 4, *marks, delimiter="\t")
    options = "OpenPIV.*--table-units.*--pixel-size.*--y-axis.*--frame-interval"
    with pytest.raises(InputError, match=options):
        read(text)
    with pytest.raises(InputError, match="px/frame if dt was 1"):
        read(text, **PX, frame_interval=4)
    for units, scale in ("px/s", 1), ("px/frame", 0.25):
        u = read(text, pixel_size=0.5, units=units, y_axis="up", frame_interval=4)
        assert_truth(u, origin=0.5, missing=GAP, scale=scale)


def test_openpivs_flags_are_found_by_name(read):
    text = "flags,mask,x,y,u,v\n" + rows(GAP, 0, X, Y, U, V)
    assert_truth(read(text, **PX, frame_interval=1), origin=0.5, missing=GAP)


def test_the_time_between_frames_does_not_scale_a_displacement(read):
    assert_truth(read(PLAIN, **PX, frame_interval=60))
    assert_truth(read(imagej(0), **PX, frame_interval=60), origin=0.5)


def pivlab(xy=1.0, uv=1.0, *, x=X, y=Y, v=V, lines=(0, 1, 2), delimiter=","):
    length, speed = ("px", "px/frame") if xy == 1 else ("m", "m/s")
    names = [f"x [{length}]", f"y [{length}]", f"u [{speed}]", f"v [{speed}]"]
    header = [
        "PIVlab, ASCII chart output - 01-Feb-2024\n",
        "FRAME: 1, filenames: A: a.tif & B: b.tif, conversion factor xy (px -> m): "
        f"{xy:.5g}, conversion factor uv (px/frame -> m/s): {uv:.5g}\n",
        delimiter.join([*names, "Vector type [-]"]) + "\n",
    ]
    columns = xy * x, xy * y, uv * U, abs(uv) * v, np.where(GAP, 2, 1 + 2 * (X > 70))
    body = rows(*columns, delimiter=delimiter, order="F")
    return "".join(header[line] for line in lines) + body


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (pivlab(), {"pixel_size": 0.5}),
        (pivlab(delimiter=" "), {"pixel_size": 0.5}),
        (pivlab(lines=[2], delimiter="\t"), {"pixel_size": 0.5}),
        (pivlab(lines=[0, 1]), {"pixel_size": 0.5}),
        (pivlab(lines=[]), PX | {"frame_interval": 1}),
        (pivlab(5e-7, 5e-7 / 200), {}),
        (pivlab(5e-7, 5e-7 / 200), {"pixel_size": 0.5, "frame_interval": 200}),
        (pivlab(5e-7, 1e-8, lines=[2]), {"pixel_size": 0.5, "frame_interval": 50}),
        (pivlab(5e-7, -5e-7, x=X[:, ::-1], y=UP, v=-V), {"y_axis": "up"}),
    ],
)
def test_pivlab_text_is_converted_by_the_factors_that_it_states(read, text, options):
    u = read(text, **options)
    assert_truth(u, origin=1.5, missing=GAP)
    assert u.settings["table_format"] == "PIVlab"


DAVIS8 = (
    '#DaVis 8.1.6 2D-vector 16 4 5 "position" "mm" "position" "mm" "velocity" "m/s"'
)
DAVIS10 = '#DaVis 10.x 2C vector field 16 4 5 "x [mm]";"y [mm]";"Vx [m/s]";"Vy [m/s]"'


@pytest.mark.parametrize(("header", "delimiter"), [(DAVIS8, "\t"), (DAVIS10, ";")])
def test_davis_points_up_and_masks_with_zeros(read, header, delimiter):
    speed = 0.5e-6 / 60 * ~GAP
    body = rows(X / 2e3, UP / 2e3, speed * U, -speed * V, delimiter=delimiter)
    text = header + "\n" + body.replace(".", ",")
    assert_truth(read(text, frame_interval=60), missing=GAP)
    with pytest.raises(InputError, match="--frame-interval"):
        read(text)


SCATTER = np.random.default_rng(1).uniform(0, 200, (2, 4, 5))


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ("", PX, "no row of numbers"),
        ("x,y,ux,uy\n", PX, "no row of numbers"),
        (PLAIN, {"units": "um"}, "give whether y points down or up"),
        (PLAIN, PX | {"units": "inch"}, "--table-units"),
        (PLAIN[:-8].rsplit(",", 1)[0], PX, "line 21 has [23] cells"),
        (PLAIN.replace(BODY[1], "32,24,0,5,1,5\n"), PX, "line 3 has 6 cells"),
        (PLAIN.replace(BODY[1], "32,24,1,oops\n"), PX, "line 3, column 4: 'oops'"),
        (PLAIN.replace("\n16,", '\n"1,016",'), PX, "could be 1.016 or 1016"),
        (PLAIN.replace(BODY[1], ",24,1,1\n"), PX, "no x position"),
        (PLAIN + BODY[0], PX, "share one position"),
        (rows(*SCATTER, U, V), PX, "evenly spaced grid"),
        (rows(*SCATTER.round(), U, V), PX, "evenly spaced grid"),
        (rows(X, Y, np.nan, V), PX, "no valid displacement"),
        (rows(X, Y, 300 * U, 300 * V), PX, "not traction"),
        (rows(X, Y, U, V, np.hypot(U, V)), PX, "FTTC"),
        (rows(X, Y, U, V, ~GAP), PX, "no header"),
        (PLAIN.replace("ux,uy", "tx,ty"), PX, "hold traction"),
        (PLAIN.replace("ux,uy", "u [Pa],v [Pa]"), PX, "is in Pa"),
        (PLAIN.replace("ux,uy", "u_px,v_um"), PX, "differ in unit"),
        (PLAIN.replace("x,y,ux,uy", "row,col,a,b"), PX, "does not name a position"),
        ("x,y,u,v,dx,dy\n" + rows(X, Y, U, V, 1, 1), PX, "'u' and 'dx' could both"),
        ("x,y,u,v,mask\n" + rows(X, Y, U, V, GAP), PX, "good vectors or bad"),
        ("x,y,u,v,flag\n" + rows(X, Y, U, V, ~GAP), PX, "good vectors or bad"),
        (imagej(0), PX | {"y_axis": "up"}, "leave --y-axis out"),
        (imagej(0), PX | {"units": "um"}, "leave --table-units out"),
        (imagej(0), PX | {"units": "px/s"}, "holds displacements in px"),
        (pivlab(5e-7, 5e-7), {"pixel_size": 0.6}, "is 0.5, not 0.6"),
        (pivlab(5e-7, 5e-7), {"frame_interval": 60}, "is 1, not 60"),
        (pivlab(y=UP, v=-V), {"pixel_size": 0.5}, "--y-axis"),
    ],
)
def test_what_cannot_be_read_rightly_is_refused(read, text, options, cause):
    with pytest.raises(InputError, match=cause):
        read(text, **options)


def test_a_folder_or_pattern_is_a_series_in_natural_order(tmp_path):
    for number, scale in (10, 3), (1, 1), (2, np.nan):
        (tmp_path / f"u{number}.txt").write_text(rows(X, Y, scale * U, scale * V))
    for stray in "._u1.txt", "cell.tif":
        (tmp_path / stray).write_bytes(b"\xff")
    for source in tmp_path, tmp_path / "u*.txt":
        u = read_table(source, **PX)
        assert_truth(u)
        assert_truth(u, frame=2, scale=3)
        assert u.failure.tolist() == ["", "no window is valid", ""]


def test_a_series_must_be_alike(tmp_path):
    with pytest.raises(InputError, match="no file that is a displacement table"):
        read_table(tmp_path, **PX)
    (tmp_path / "1.txt").write_text(PLAIN)
    for text, cause in (
        (rows(X + 8, Y + 8, U, V), "different grids"),
        (imagej(0), "2.txt: its format is ImageJ PIV"),
    ):
        (tmp_path / "2.txt").write_text(text)
        with pytest.raises(InputError, match=cause):
            read_table(tmp_path, **PX)


@pytest.mark.parametrize(
    ("module", "limit"), [(_text, "LARGEST_TEXT"), (_grid, "MOST_VECTORS")]
)
def test_input_past_a_limit_is_refused(read, monkeypatch, module, limit):
    monkeypatch.setattr(module, limit, 19)
    with pytest.raises(InputError, match="limit"):
        read(PLAIN, **PX)


@pytest.mark.parametrize(
    ("name", "options", "shape", "n_missing"),
    [
        ("davis8_decimal_comma.txt", {}, (1, 64, 64), 2530),
        ("openpiv_5col_noheader.txt", PX, (1, 22, 30), 0),
        ("openpiv_6col_nan.txt", PX, (1, 32, 40), 715),
        ("openpiv_6col.vec", PX, (1, 7, 10), 8),
    ],
)
def test_public_tables(data, name, options, shape, n_missing):
    options = options and options | {"units": "px/s"}
    u = read_table(data / "tables" / name, frame_interval=1e-5, **options)
    assert (u.ux.shape, (~u.valid).sum()) == (shape, n_missing)


def test_the_davis_example_is_a_flow_without_divergence(data):
    u = read_table(data / "tables" / "davis8_decimal_comma.txt", frame_interval=1e-5)
    stretch = np.array([np.gradient(u.ux[0], axis=1), np.gradient(u.uy[0], axis=0)])
    # The wrong sign of v would make this +0.59.
    assert np.corrcoef(stretch[:, np.isfinite(stretch).all(axis=0)])[0, 1] < -0.5


def test_stored_tractions_are_not_taken_for_displacement(data):
    with pytest.raises(InputError, match="FTTC"):
        read_table(data / "real" / "monolayer" / "stored" / "Traction_*.txt", **PX)


def test_imagejs_vectors_agree_with_ours_from_the_same_images(data):
    from scipy.interpolate import interpn
    from tifffile import imread

    folder = data / "real" / "imagej"
    theirs = read_table(folder / "PIV_example_result.txt", pixel_size=1)
    images = (imread(folder / name) for name in ("ref.tif", "def.tif"))
    ours = tfmuq.measure_displacement(*images, pixel_size=1, window=32)
    points = tuple(np.meshgrid(theirs.y, theirs.x, indexing="ij"))
    for name in "xy":
        mine, other = (
            getattr(u, f"u{name}")[0] + getattr(u, f"drift_{name}")[0]
            for u in (ours, theirs)
        )
        mine = interpn((ours.y, ours.x), mine, points, bounds_error=False)
        assert np.sqrt(np.nanmean((mine - other) ** 2)) < 0.3


def test_a_turn_is_reported_and_gives_no_traction(tmp_path):
    x, y = np.meshgrid(8.0 * np.arange(12), 8.0 * np.arange(10))
    place = x + 1j * y
    shift = place * (np.exp(1j * np.radians(0.5)) - 1)
    rows = np.column_stack([one.ravel() for one in (x, y, shift.real, shift.imag)])
    np.savetxt(
        tmp_path / "turn.csv", rows, delimiter=",", header="x,y,ux,uy", comments=""
    )
    u = read_table(tmp_path / "turn.csv", units="um", y_axis="down")
    assert np.degrees(u.rotation[0]) == pytest.approx(0.5, rel=1e-3)
    gel = tfmuq.Substrate(young=1e4, poisson=0.5, thickness=100)
    assert tfmuq.infer_traction(u, gel, method="paper").magnitude.max() < 1
