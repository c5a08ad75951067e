"""SAS, SPSS and Stata files, through pyreadstat."""
