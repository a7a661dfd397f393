#include "table/neighbours.h"

#include "base/random.h"

#include <sys/stat.h>

uint64_t neighbours_file_token(const neighbours *neighbours, const char *path) {
    struct stat status;
    if (stat(path, &status) != 0 || !(S_ISREG(status.st_mode) || S_ISDIR(status.st_mode)))
        return random_bits(0, neighbours->rank);
    return random_bits(random_bits((uint64_t)status.st_dev, status.st_ino), (uint64_t)status.st_size);
}

size_t neighbours_least(const neighbours *neighbours, uint64_t token, size_t value) {
    uint64_t values[MEETING_WORDS] = {0};
    values[neighbours->rank] = value;
    if (!neighbours->meet(neighbours->user, token, values))
        return value;
    for (size_t rank = 0; rank < neighbours->count; rank++)
        value = size_min(value, values[rank]);
    return value;
}

bool neighbours_all_ready(const neighbours *neighbours, uint64_t token, bool ready) {
    uint64_t unused[MEETING_WORDS] = {0};
    return neighbours->meet(neighbours->user, ready ? token : random_bits(token, neighbours->rank), unused);
}
