"""The model for few labels: a linear probe on a frozen encoder, also taught by labels spread over unlabelled texts."""
