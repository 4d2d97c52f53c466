"""The loss, training, specialists, selection and cross-validation."""
