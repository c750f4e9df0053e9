"""From users' tables to the arrays that models train on."""
