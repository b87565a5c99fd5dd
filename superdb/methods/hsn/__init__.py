"""HSN, by Ibrahim and El-Saban. Its SQL is in `store/hsn`."""
