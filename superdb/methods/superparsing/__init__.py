"""The methods of Pan's thesis. Their SQL is in `store/superparsing`."""
