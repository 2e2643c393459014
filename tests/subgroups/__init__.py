"""What tests/test_subgroups.py runs in processes of their own."""
