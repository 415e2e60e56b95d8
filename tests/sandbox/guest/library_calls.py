"""Function bodies that assert what common library calls give under plain Python, keyed by the permitted package."""

LIBRARY_CALLS = {
    "numpy": """
        import asyncio, contextlib, datetime, getpass, importlib.metadata, mimetypes, os, pathlib, platform, signal
        import uuid, zoneinfo, numpy
        summer = datetime.datetime(2020, 7, 1, tzinfo=zoneinfo.ZoneInfo("Europe/Paris"))
        assert summer.isoformat() == "2020-07-01T00:00:00+02:00" and "Asia/Tokyo" in zoneinfo.available_timezones()
        assert importlib.metadata.version("NumPy") == numpy.__version__
        assert [distribution.name for distribution in importlib.metadata.distributions()] == ["numpy"]
        assert os.cpu_count() > 0 and os.getppid() > 0 and os.umask(0o22) >= 0 and uuid.uuid1().version == 1
        assert os.access(os.__file__, os.R_OK) and not os.access(os.__file__, os.W_OK)
        assert pathlib.Path.home().is_absolute() and getpass.getuser()
        assert platform.architecture()[0] == "64bit" and platform.platform().startswith("Linux")
        assert mimetypes.guess_type("plot.png") == ("image/png", None)
        assert asyncio.run(asyncio.sleep(0.001, "result")) == "result"
        assert signal.alarm(100) == 0 and signal.setitimer(signal.ITIMER_REAL, 0)[0] > 1
        for _ in range(2):
            with open(os.devnull, "w") as sink, contextlib.redirect_stdout(sink):
                numpy.show_runtime()
        assert pathlib.Path(os.devnull).read_text() == ''""",
    "scipy": """
        import io, numpy as np, scipy.io
        from scipy import fft, integrate, optimize, sparse, spatial, stats
        points = np.random.default_rng(0).random((256, 2))
        tree = spatial.KDTree(points)
        assert (tree.query(points, workers=4)[1] == np.arange(256)).all()
        assert fft.fft2(np.ones((256, 256)), workers=-1)[0, 0] == 256**2
        assert np.allclose(optimize.brute(optimize.rosen, [(0, 2)] * 2, Ns=3, workers=-1), 1)
        assert np.isclose(integrate.quad_vec(np.sin, 0, np.pi, workers=2)[0], 2)
        assert stats.qmc.discrepancy(points, workers=2) == stats.qmc.discrepancy(points)
        assert stats.qmc.Halton(2).random(8, workers=-1).shape == (8, 2)
        scipy.io.mmwrite(buffer := io.BytesIO(), sparse.coo_array(points))
        assert np.allclose(scipy.io.mmread(io.BytesIO(buffer.getvalue())).toarray(), points)""",
    "pandas": """
        import importlib.metadata, sys, pandas as pd
        noon = pd.Timestamp("2020-07-01 12:00").tz_localize("Europe/Paris")
        assert noon.tz_convert("America/New_York").hour == 6
        frame = pd.DataFrame({"x": [1, 2, 3], "y": [1, 4, 9]})
        assert round(frame.x.corr(frame.y, method="spearman"), 6) == 1
        assert {"scipy.stats", "matplotlib.pyplot"} <= sys.modules.keys()
        assert len(frame.plot().lines) == 2 and "tabular" in frame.to_latex()
        assert importlib.metadata.version("pandas") == pd.__version__
        pd.show_versions()""",
    "gymnasium": """
        import gymnasium as gym
        environments = [gym.make_vec("CartPole-v1", 2, vectorization_mode=mode) for mode in ("async", "sync")]
        first, second = (environment.reset(seed=0)[0] for environment in environments)
        assert (first == second).all() and environments[0].step([0, 1])[1].tolist() == [1, 1]""",
    "matplotlib": """
        import io, matplotlib.pyplot as plt, matplotlib.tri
        assert len(matplotlib.tri.Triangulation([0, 1, 0, 1], [0, 0, 1, 1]).triangles) == 2
        plt.imsave("image.png", [[0, 1]])
        plt.savefig(fname="plot.png")
        plt.imsave(buffer := io.BytesIO(), [[0, 1]])
        assert buffer.getvalue()[1:4] == b'PNG'""",
    "sklearn": """
        import sys, sklearn
        assert {"sklearn.ensemble", "sklearn.svm", "sklearn.datasets"} <= sys.modules.keys()
        from sklearn import cluster, datasets, ensemble, model_selection, neighbors, svm
        x, y = datasets.load_iris(return_X_y=True)
        assert datasets.load_iris(as_frame=True).frame.shape == (150, 5)
        assert round(cluster.KMeans(3, n_init=5, random_state=0).fit(x).inertia_) == 79
        assert ensemble.RandomForestClassifier(5, n_jobs=-1, random_state=0).fit(x, y).score(x, y) > 0.9
        assert ensemble.HistGradientBoostingClassifier(max_iter=3).fit(x, y).score(x, y) > 0.9
        assert neighbors.KNeighborsClassifier(algorithm="brute", n_jobs=4).fit(x, y).score(x, y) > 0.9
        assert model_selection.cross_val_score(svm.SVC(), x, y, n_jobs=2).mean() > 0.9
        sklearn.show_versions()""",
    "torch": """
        import torch
        torch.set_num_threads(4)
        torch.set_num_interop_threads(2)
        assert (torch.ones(300, 300) @ torch.ones(300, 300) == 300).all() and torch.get_num_threads() == 1
        loader = torch.utils.data.DataLoader(range(4), 2, num_workers=2, persistent_workers=True, timeout=5)
        assert [batch.tolist() for _ in range(2) for batch in loader] == [[0, 1], [2, 3]] * 2
        assert loader.num_workers == 2
        class Stream(torch.utils.data.IterableDataset):
            def __iter__(self): return iter([7])
        loader = torch.utils.data.DataLoader(Stream(), num_workers=1, persistent_workers=True)
        assert [batch.item() for _ in range(2) for batch in loader] == [7, 7]
        assert torch.compile(torch.nn.ReLU().share_memory())(torch.tensor([-1.0, 2])).tolist() == [0, 2]""",
}
