"""Class names, values and colours: from lists, from annotations, and from `--ignore`."""
