"""A reader for each format. It yields one `Row` for every shape, with a reason if that is skipped.

Datumaro, labelformat and supervision are not used, since each misreads or refuses common exports.
The tests read what the first and the last of them write.
"""
