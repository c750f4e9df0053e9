"""Let a sweep suggest the learning rate, then train with it."""

from seasonal_series import HELD_OUT, SERIES

from fitcast import MLP, SGD, Client, ForecastOptions

design = ForecastOptions(
    network=MLP([10, 10]),
    window=30,
    batch_size=32,
    shuffle_buffer=1000,
    scale=False,
    validation=HELD_OUT,
)

with Client() as client:
    trial = design | {"optimizer": SGD(1e-8, momentum=0.9), "epochs": 100}
    sweep = client.find_learning_rate(SERIES, **trial).result()
    print(sweep)

    final = design | {"optimizer": SGD(sweep.suggested, momentum=0.9), "epochs": 500}
    model = client.train_forecaster(SERIES, **final).result()
    assert model.validation
    print(f"Retrained: MAE {model.validation.mae:.2f}, naive {model.validation.naive_mae:.2f}")
