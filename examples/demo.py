"""A regression and a forecast, on a private server that leaves nothing behind: `make demo`."""

from tempfile import TemporaryDirectory

from sklearn.datasets import load_diabetes
from statsmodels.datasets import co2

from fitcast import Client


def regress(client: Client) -> None:
    print("Diabetes after a year, from ten measurements of 442 patients (Efron et al., 2004)\n")
    patients = load_diabetes(as_frame=True, scaled=False).frame
    model = client.solve_normal_equation(patients, "target", name="diabetes")
    print(model.summary(), end="\n\n")

    some = patients.iloc[29:34]
    low, high = model.predict_interval(some, level=80)
    predictions = some[["target"]].assign(predicted=model.predict(some), low_80=low, high_80=high)
    print(predictions.round(1))


def forecast(client: Client) -> None:
    print("\nMonthly CO2 at Mauna Loa in ppm (Keeling and Whorf, 2004), with 2001 held back\n")
    months = co2.load_pandas().data.resample("MS").mean().rename_axis("month").reset_index()
    past, held_back = months[:-12], months[-12:]

    run = client.train_forecaster(past, target="co2", time="month", horizon=12, name="co2")
    model = run.result(progress=True)
    print(model.summary(), end="\n\n")

    table = model.forecast(levels=[80]).to_pandas().assign(actual=held_back["co2"].to_numpy())
    print(table.to_string(index=False, float_format="{:.2f}".format))
    print(f"\nMean absolute error: {(table['forecast'] - table['actual']).abs().mean():.2f} ppm")


with TemporaryDirectory() as folder, Client.local(folder) as client:
    regress(client)
    forecast(client)
