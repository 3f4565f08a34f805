"""What is fitted on the model's answers for validation texts."""
