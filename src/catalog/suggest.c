/* Spelling suggestions. */
#include <ctype.h>
#include <string.h>

#include "base/checked.h"
#include "catalog/catalog.h"

enum {
    LONGEST_NAME = 40,
    LETTERS_PER_EDIT = 3 /* A name is close if at most one letter in so many is wrong. */
};

static bool alike(char a, char b) {
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* The fewest insertions, deletions, replacements and swaps of neighbours that turn a into b. */
static int edit_distance(const char *a, int a_length, const char *b, int b_length) {
    uint8_t cost[LONGEST_NAME + 1][LONGEST_NAME + 1] = {{0}};
    for (int i = 0; i <= a_length; i++)
        for (int j = 0; j <= b_length; j++) {
            if (i == 0 || j == 0) {
                cost[i][j] = (uint8_t)(i + j);
                continue;
            }
            int replacement = alike(a[i - 1], b[j - 1]) ? 0 : 1;
            int64_t least = swi_min(swi_min(cost[i - 1][j], cost[i][j - 1]) + 1,
                                    cost[i - 1][j - 1] + replacement);
            if (i > 1 && j > 1 && alike(a[i - 1], b[j - 2]) && alike(a[i - 2], b[j - 1]))
                least = swi_min(least, cost[i - 2][j - 2] + 1);
            cost[i][j] = (uint8_t)least;
        }
    return cost[a_length][b_length];
}

void swi_suggest(swi_suggestion *suggestion, const char *candidate) {
    size_t length = strlen(suggestion->misspelt), other = strlen(candidate);
    if (length > LONGEST_NAME || other > LONGEST_NAME)
        return;
    int distance = edit_distance(suggestion->misspelt, (int)length, candidate, (int)other);
    if (distance <= (int)length / LETTERS_PER_EDIT &&
        (!suggestion->best || distance < suggestion->distance)) {
        suggestion->best = candidate;
        suggestion->distance = distance;
    }
}
