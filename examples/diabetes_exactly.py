"""Solve the normal equation for the diabetes data, and predict one patient."""

from sklearn.datasets import load_diabetes

from fitcast import Client

X, y = load_diabetes(return_X_y=True)

with Client() as client:
    model = client.solve_normal_equation(X, y)
    print(model.summary())
    print(f"Row 31: predicted {model.predict(X[31])[0]:.4f}, actual {y[31]:g}")
    print(f"MSE {model.mse:.2f}")
