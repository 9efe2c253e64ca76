"""The folders that agents see: their store, their checksums, and hiding which version each is."""
