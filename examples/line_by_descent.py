"""Watch gradient descent find y = 3x + 2, epoch by epoch."""

import numpy as np

from fitcast import SGD, Client

x, noise = np.random.default_rng(0).normal(size=(2, 500))
y = 3 * x + 2 + noise

with Client() as client:
    run = client.fit_linear(x, y, optimizer=SGD(0.03), epochs=100, init=([5.0], 0.0), scale=False)
    for epoch in run:
        if epoch.index % 10 == 0:
            print(f"{epoch}: w={epoch.coefficients}, b={epoch.intercept:.4f}")
    model = run.result()

print(f"y = {model.coefficients[0]:.2f}x + {model.intercept:.2f}")
