"""The output folder of `classify`: the ledger of finished files, drift and export."""
