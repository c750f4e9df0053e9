"""gRPC in and out: messages, status codes and access. No maths."""
