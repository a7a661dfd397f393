# What `make install` puts in place.
