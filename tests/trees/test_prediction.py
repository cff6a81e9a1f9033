import numpy as np
import polars as pl
from numpy.testing import assert_allclose, assert_array_equal


def test_a_row_scores_the_same_alone_and_in_any_batch(small, train, fresh):
    model, X = small().fit(*train), fresh[0]
    expected = np.array(model.predict(X, return_std=True))
    alone = [model.predict(X[row : row + 1], return_std=True) for row in range(70)]
    assert_array_equal(np.hstack(alone), expected[:, :70])
    # Enough rows for several batches on several threads.
    rows = np.random.default_rng(0).integers(len(X), size=50_001)
    many = model.set_params(n_jobs=3).predict(X[rows], return_std=True)
    assert_array_equal(many, expected[:, rows])


def test_the_spread_is_the_standard_deviation_between_bags(small, train, fresh):
    X = fresh[0]
    # A model's first bags are those of a smaller one, so its running totals give each bag.
    totals = [n_bags * small(n_bags=n_bags).fit(*train).predict(X) for n_bags in (1, 2, 3, 4)]
    bags = np.diff(totals, axis=0, prepend=0)
    mean, spread = small(n_bags=4).fit(*train).predict(X, return_std=True)
    # Rounding in double precision.
    assert_allclose([mean, spread], [bags.mean(axis=0), bags.std(axis=0, ddof=1)], atol=1e-12)


def test_one_bag_has_no_spread(small, train):
    assert_array_equal(small(n_bags=1).fit(*train).predict(train[0], return_std=True)[1], 0)


def test_a_few_rows_of_every_type_are_read_like_many(small):
    row = pl.int_range(200)
    X = pl.select(
        single=pl.when(row % 7 > 0).then(row / 3).cast(pl.Float32),
        large=(row.cast(pl.UInt64) * 2**55),
        flag=pl.when(row % 5 > 0).then(row % 3 == 0),
        text=pl.when(row % 11 > 0).then(row % 4).cast(pl.String),
        kind=(row % 3).cast(pl.String).cast(pl.Enum(["2", "1", "0"])),
    )
    model = small().fit(X[:150], np.sin(np.arange(150)))
    X = X.with_columns(pl.col("text").replace("3", "unseen"))
    assert_array_equal([model.predict(X[index])[0] for index in range(200)], model.predict(X))
