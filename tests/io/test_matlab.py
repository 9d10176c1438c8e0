import numpy as np
import pytest
import scipy.io

from tfmuq import InputError, read_displacement

# Three frames on 3 rows and 5 columns of 32 px windows; each frame's median is zero.
U = np.linspace(-1, 1, 15).reshape(3, 5, 1) * [1, 2, 3]


def one_pass(scale=1):
    return {
        "xvec": 17 + 16 * np.arange(5),
        "yvec": 17 + 16 * np.arange(3),
        "U": scale * U + [4, 5, 6],
        "V": -2 * U - 1,
        "UPost": scale * U,
        "VPost": -2 * U,
        "UStd": np.full(U.shape, 0.1),
        "VStd": np.full(U.shape, 0.2),
        "delInds": np.zeros(U.shape, bool),
    }


def read(folder, *passes):
    out = np.empty(len(passes), [(name, object) for name in passes[0]])
    out[:] = [tuple(one.values()) for one in passes]
    scipy.io.savemat(folder / "PIV.mat", {"out": out})
    return read_displacement(folder / "PIV.mat", pixel_size=0.5)


def test_the_last_pass_is_converted_to_micrometres(tmp_path):
    u = read(tmp_path, one_pass(scale=9), one_pass())
    # The first window covers pixels 0 to 31.
    np.testing.assert_allclose(u.x, 0.5 * (15.5 + 16 * np.arange(5)))
    np.testing.assert_allclose(u.y, u.x[:3])
    np.testing.assert_allclose(u.ux[2], 0.5 * U[..., 2], atol=1e-12)
    np.testing.assert_allclose(u.uy[0], -U[..., 0], atol=1e-12)
    np.testing.assert_allclose([u.drift_x, u.drift_y], [[2, 2.5, 3], [-0.5] * 3])
    np.testing.assert_allclose(u.uy_std, 0.1)
    assert u.valid.all()


def test_drift_left_in_the_file_is_taken_out(tmp_path):
    u = read(tmp_path, one_pass() | {"UPost": one_pass()["U"]})
    np.testing.assert_allclose(u.drift_x, [2, 2.5, 3])
    np.testing.assert_allclose(u.ux[0], 0.5 * U[..., 0], atol=1e-12)


def test_bad_windows_and_frames_are_marked(tmp_path):
    piv = one_pass()
    piv["delInds"][0, 1, 0] = True
    piv["UPost"][2, 3, 0] = piv["VStd"][..., 1] = np.nan
    u = read(tmp_path, piv)
    assert np.argwhere(~u.valid[0]).tolist() == [[0, 1], [2, 3]]
    assert (u.failure != "").tolist() == [False, True, False]
    assert np.isnan(u.ux[1]).all()


def test_other_files_are_refused(tmp_path):
    with pytest.raises(InputError, match="struct named out"):
        read(tmp_path, {"x": np.ones(3), "y": np.ones(3)})
    with pytest.raises(InputError, match="does not match the grid"):
        read(tmp_path, one_pass() | {"xvec": np.arange(4)})
    with pytest.raises(InputError, match="--pixel-size"):
        read_displacement(tmp_path / "PIV.mat")


def test_the_authors_file_is_centred_on_their_image(data):
    u = read_displacement(data / "real" / "authors_demo" / "PIV.mat", pixel_size=1)
    assert u.ux.shape == (1, 31, 31)
    assert u.x.mean() == u.y.mean() == (2048 - 1) / 2
    assert u.drift_x[0] == pytest.approx(-1.10393, abs=1e-5)
