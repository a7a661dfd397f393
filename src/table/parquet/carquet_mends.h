/* Lets carquet read what other writers produce and it would refuse. */
#ifndef SNUG_TABLE_PARQUET_CARQUET_MENDS_H
#define SNUG_TABLE_PARQUET_CARQUET_MENDS_H

#include "table/parquet/carquet_abi.h"

/* Has the library also take a gzip page of several members, and an LZ4 page without Hadoop's frames. It keeps `api`. */
void carquet_mend_codecs(carquet_api *api);

/* Loads a new chunk's first page, and its dictionary wherever the writer put that. */
void carquet_start_chunk(const carquet_api *api, carquet_chunk *chunk, carquet_error *error);

#endif
