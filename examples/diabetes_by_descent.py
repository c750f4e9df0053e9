"""Plain descent stops far short on the diabetes data, and says so. The default gets there."""

from sklearn.datasets import load_diabetes

from fitcast import SGD, Client

X, y = load_diabetes(return_X_y=True)

with Client() as client:
    plain = client.fit_linear(X, y, optimizer=SGD(0.03), epochs=100, init="normal", scale=False)
    for label, run in [("100 steps of 0.03", plain), ("No options", client.fit_linear(X, y))]:
        model = run.result()
        print(f"{label}: MSE {model.mse:.2f}, converged: {model.converged}")
        for note in model.notes:
            print(f"  {note}")
