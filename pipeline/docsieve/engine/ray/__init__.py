"""Ray Data, Train and Tune around the Ray-free code. Nothing else imports Ray."""
