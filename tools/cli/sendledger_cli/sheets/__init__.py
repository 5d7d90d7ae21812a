"""Tables as spreadsheets, providers and scripts really save them.

`source` opens a file, and `csv_text` or `workbook` turns it into a `table` of text cells. `addresses`,
`dates` and `numbers` read one cell each, and `cells` knows a damaged one.
"""
