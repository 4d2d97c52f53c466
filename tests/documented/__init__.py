"""Runs a page of the manual as its reader would, against a wheel outside the checkout.

`pages` finds the examples, `steps` says how each is run, `stand_ins` takes the place of outside
services, and `installation` runs the steps in `reader`, which sees only the wheel.
"""
