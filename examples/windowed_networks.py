"""Three networks of your own design, each predicting the next point from a window."""

from seasonal_series import HELD_OUT, SERIES

from fitcast import MLP, SGD, Client

with Client() as client:
    for label, network, window, rate, epochs in [
        ("Single layer, window 20", MLP([]), 20, 1e-6, 100),
        ("10-10-1, window 20", MLP([10, 10]), 20, 1e-6, 100),
        ("10-10-1, window 30", MLP([10, 10]), 30, 7e-6, 500),
    ]:
        model = client.train_forecaster(
            SERIES,
            network=network,
            window=window,
            optimizer=SGD(rate, momentum=0.9),
            epochs=epochs,
            batch_size=32,
            shuffle_buffer=1000,
            scale=False,
            validation=HELD_OUT,
        ).result()
        assert model.validation
        print(f"{label}: MAE {model.validation.mae:.2f}, naive {model.validation.naive_mae:.2f}")
