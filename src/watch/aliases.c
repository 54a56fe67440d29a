/* Aliases that were taken for copies: a state_dict, a detached tensor, a tensor over a buffer.
 *
 * Many programs hold an alias because they want its memory's latest values, so a read after a
 * change proves nothing. An alias is *live*, and never reported, once the program has written
 * through it or has read it after each of two changes. Otherwise a read after a change is reported:
 * - at once, if the call compares the alias with its own memory or copies it there;
 * - at once, if the line that took it has taken another since the change, as for a list;
 * - at the alias's end, if it was taken in the course of the changes, as a best epoch's is. */
#include <string.h>

#include "base/memory.h"
#include "watch/rules.h"
#include "watch/usage.h"

enum {
    USUAL_ALIASES = 8, /* A storage has more only if they come from different sites. */
    MOST_ALIASES = 64,
    MOST_COMPARED = 64,   /* A new borrower is compared with this many of the latest. */
    MOST_SAMPLES = 32768, /* words of a buffer */
    /* A detached tensor may be a passing name for its original, so it must miss this many writes.
     */
    LEAST_MISSED = 8
};

struct swi_alias {
    swi_alias *next;
    swi_step *step;
    sw_alias_kind kind;
    int64_t time, version;  /* These are the clock and the storage's version when it was taken. */
    int64_t changes_read;   /* There had been this many changes at the first read after one. */
    swi_step *read, *write; /* A warning about that read, and the write before it, is waiting. */
    bool is_live, is_superseded;
    /* A buffer is seen to change only when it is borrowed again. */
    struct {
        const void *data; /* This is NULL if the alias borrows nothing. */
        int64_t nbytes, changes;
        uint64_t digest;
        swi_alias *newer, *older;
    } buffer;
};

static swi_alias *latest_borrower;

/* Its tensor, or one that was made from it, still exists. */
static bool is_held(const swi_alias *alias) {
    return alias->step->count > 1;
}

static void free_alias(swi_alias *alias) {
    swi_alias *newer = alias->buffer.newer, *older = alias->buffer.older;
    if (alias->buffer.data)
        *(newer ? &newer->buffer.older : &latest_borrower) = older;
    if (older)
        older->buffer.newer = newer;
    swi_step_release(alias->step);
    swi_step_release(alias->read);
    swi_step_release(alias->write);
    swi_free(alias);
}

static void word_cure(sw_finding *finding, const swi_alias *alias) {
    if (alias->kind == SW_ALIAS_STATE)
        swi_text_add(&finding->because, "\nkeep copy.deepcopy(model.state_dict()) instead");
    else if (alias->kind == SW_ALIAS_EXPORTED)
        swi_text_add(&finding->because, "\nkeep the array's copy() instead");
    else
        swi_try_fix(swi_search_on(finding, alias->step, "alias"),
                    (swi_proposal){.calls = {swi_clone_call(SW_PRESERVE_FORMAT)},
                                   .same_values = true,
                                   .remark = "it keeps the values that it had when it was taken"});
}

static void warn(const swi_attempt *attempt, const swi_alias *alias, const swi_step *write,
                 const char *because) {
    static const char *const subjects[] = {[SW_ALIAS_DETACHED] = "a detached tensor",
                                           [SW_ALIAS_STATE] = "a state_dict",
                                           [SW_ALIAS_EXPORTED] = "an array"};
    sw_error draft;
    if (!swi_warning_begin(&draft, attempt, SW_STALE_ALIAS))
        return;
    sw_finding *finding = &draft.finding;
    swi_text_printf(&finding->message, "%s no longer has the values that it was taken with",
                    alias->buffer.data ? "a tensor over a buffer" : subjects[alias->kind]);
    swi_text_add(&finding->because, because);
    swi_place_set(&finding->cause, &alias->step->site, &alias->step->call);
    swi_text_add(&finding->since, "shared the memory, and made no copy");
    swi_text *text = write ? swi_finding_add_related(finding, &write->site, &write->call) : NULL;
    if (text)
        swi_text_add(text, "then wrote to that memory");
    word_cure(finding, alias);
    swi_warning_finish(&draft, attempt);
}

static void conclude(const swi_alias *alias) {
    if (!alias->read || alias->is_live)
        return;
    swi_attempt attempt = swi_attempt_of(alias->read);
    warn(&attempt, alias, alias->write,
         alias->buffer.data ? "the buffer was refilled before this read, which gets the new values"
                            : "its memory was overwritten before this read, which gets the new "
                              "values");
}

static const swi_step *last_write(const swi_usage *usage) {
    const swi_writer *writer = swi_usage_last_writer(usage);
    return writer ? writer->step : NULL;
}

/* A write to one part of a storage may have missed an alias of another part. */
static int64_t changes_of(const swi_usage *usage, const swi_alias *alias, int64_t nbytes) {
    if (alias->buffer.data)
        return alias->buffer.changes;
    const swi_step *write = last_write(usage);
    bool is_hit = write && (swi_covers(write, nbytes) || swi_covers(alias->step, nbytes));
    return is_hit ? usage->version - alias->version : 0;
}

static bool has_elder_at_its_site(const swi_alias *alias) {
    for (const swi_alias *older = alias->next; older; older = older->next)
        if (swi_is_same_site(&older->step->site, &alias->step->site))
            return true;
    return false;
}

/* Drops the aliases that have gone. If many are left, it drops a recent one for which an older can
 * stand, since the oldest have missed the most. */
static void prune(swi_usage *usage) {
    int count = 0;
    for (swi_alias **link = &usage->aliases, *alias; (alias = *link);) {
        if (is_held(alias)) {
            count++;
            link = &alias->next;
        } else {
            *link = alias->next;
            conclude(alias);
            free_alias(alias);
        }
    }
    if (count < USUAL_ALIASES)
        return;
    swi_alias **link = &usage->aliases->next;
    while (*link && !has_elder_at_its_site(*link))
        link = &(*link)->next;
    if (!*link && count < MOST_ALIASES)
        return;
    if (!*link) {
        swi_watch_reach(SWI_LIMIT_ALIASES);
        link = &usage->aliases->next;
    }
    swi_alias *dropped = *link;
    *link = dropped->next;
    free_alias(dropped);
}

static swi_alias *add(swi_usage *usage, const swi_step *step, sw_alias_kind kind) {
    prune(usage);
    swi_alias *alias = swi_allocate(sizeof *alias);
    if (!alias) {
        swi_watch_miss();
        return NULL;
    }
    *alias = (swi_alias){.next = usage->aliases,
                         .step = swi_step_retain(step),
                         .kind = kind,
                         .time = swi_usage_clock(),
                         .version = usage->version};
    usage->aliases = alias;
    return alias;
}

static bool is_sibling(const swi_alias *a, const swi_alias *b) {
    return a->kind == b->kind && swi_is_same_site(&a->step->site, &b->step->site) &&
           a->step->offset == b->step->offset && a->step->numel == b->step->numel;
}

/* An array's reads are not seen. But a program that keeps three, each taken after a change, means
 * them to differ. */
void swi_alias_take(swi_usage *usage, const swi_step *step, sw_alias_kind kind, int64_t nbytes) {
    if (usage->aliases && usage->aliases->step == step) {
        usage->aliases->kind = kind;
    } else if (!add(usage, step, kind)) {
        return;
    }
    const swi_alias *alias = usage->aliases;
    int64_t version = alias->version, versions = 1;
    for (swi_alias *older = alias->next; older; older = older->next) {
        if (!is_sibling(older, alias) || !changes_of(usage, older, nbytes))
            continue;
        older->is_superseded = true;
        if (older->version != version)
            versions++;
        version = older->version;
    }
    swi_attempt attempt = swi_attempt_of(step);
    if (kind == SW_ALIAS_EXPORTED && versions >= 3)
        warn(&attempt, alias, last_write(usage),
             "the arrays that this line took earlier are still kept, and all show the latest "
             "values");
}

/* This is FNV-1a over words. Of a large buffer it takes an odd stride, to meet every column. */
static uint64_t digest_of(const unsigned char *data, size_t nbytes) {
    const uint64_t prime = 0x100000001b3U;
    uint64_t digest = 0xcbf29ce484222325U;
    size_t stride = ((nbytes / sizeof digest / MOST_SAMPLES) | 1) * sizeof digest;
    for (size_t at = 0; at < nbytes; at += stride) {
        uint64_t word = 0;
        memcpy(&word, data + at, nbytes - at < sizeof word ? nbytes - at : sizeof word);
        digest = (digest ^ word) * prime;
        digest ^= digest >> 32;
    }
    return digest;
}

void swi_alias_borrow(swi_usage *usage, const swi_step *step, const void *data, int64_t nbytes) {
    swi_alias *alias = data && nbytes > 0 ? add(usage, step, SW_ALIAS_DETACHED) : NULL;
    if (!alias)
        return;
    alias->buffer.data = data;
    alias->buffer.nbytes = nbytes;
    alias->buffer.digest = digest_of(data, (size_t)nbytes);
    swi_alias *older = alias->buffer.older = latest_borrower;
    if (older)
        older->buffer.newer = alias;
    latest_borrower = alias;
    for (int i = 0; older && i < MOST_COMPARED; i++, older = older->buffer.older) {
        if (older->buffer.data != data || older->buffer.nbytes != nbytes ||
            older->buffer.digest == alias->buffer.digest)
            continue;
        older->buffer.digest = alias->buffer.digest;
        older->buffer.changes++;
        older->is_superseded |= is_sibling(older, alias);
    }
}

/* Finds the alias that a tensor is, or is a view of. */
static swi_alias *find(const swi_usage *usage, const swi_step *step) {
    for (; step; step = step->effect == SWI_SHARED ? step->parent : NULL)
        for (swi_alias *alias = usage->aliases; alias; alias = alias->next)
            if (alias->step == step)
                return alias;
    return NULL;
}

static bool was_taken_among_changes(const swi_usage *usage, const swi_alias *alias,
                                    int64_t changes) {
    return alias->buffer.data || (swi_usage_last_writer(usage)->first <= alias->time &&
                                  (alias->kind == SW_ALIAS_STATE || changes >= LEAST_MISSED));
}

/* Copying an alias onto its own memory changes nothing, for it or for those taken with it. */
static void excuse_write(swi_usage *usage) {
    for (swi_alias *alias = usage->aliases; alias; alias = alias->next)
        alias->version++;
}

void swi_alias_read(swi_usage *usage, swi_reading reading) {
    swi_alias *alias = find(usage, reading.step);
    if (!alias || alias->is_live)
        return;
    int64_t changes = changes_of(usage, alias, reading.nbytes);
    const swi_alias *twin = reading.twin ? find(usage, reading.twin) : NULL;
    const swi_step *write = alias->buffer.data ? NULL : last_write(usage);
    bool meets_itself = reading.twin && !(twin && twin->version == alias->version);
    if (changes <= 0) {
        /* It has the values that it was taken with. */
    } else if (alias->changes_read && alias->changes_read != changes && !reading.is_written) {
        alias->is_live = true;
    } else if (meets_itself) {
        warn(reading.attempt, alias, write,
             reading.is_written ? "it is copied onto its own memory, so nothing is restored"
                                : "both operands are the same memory, so they cannot differ");
    } else if (alias->is_superseded && !alias->changes_read) {
        warn(reading.attempt, alias, write,
             "all those that its line took share one memory, and so all have the latest values");
    } else if (!alias->changes_read) {
        alias->changes_read = changes;
        if (was_taken_among_changes(usage, alias, changes)) {
            alias->read = swi_step_of_attempt(reading.attempt, NULL);
            alias->write = write ? swi_step_retain(write) : NULL;
        }
    }
    if (reading.is_written)
        excuse_write(usage);
}

/* Tied weights give one state_dict several aliases of a storage, and a write means them all. */
void swi_alias_write(swi_usage *usage, const swi_step *step) {
    const swi_alias *written = find(usage, step);
    for (swi_alias *alias = usage->aliases; written && alias; alias = alias->next)
        alias->is_live |= alias->version == written->version && is_sibling(alias, written);
}

bool swi_aliases_reach_outside(const swi_usage *usage) {
    for (const swi_alias *alias = usage->aliases; alias; alias = alias->next)
        if (alias->kind == SW_ALIAS_EXPORTED || alias->buffer.data)
            return true;
    return false;
}

void swi_aliases_conclude(const swi_usage *usage) {
    for (const swi_alias *alias = usage->aliases; alias; alias = alias->next)
        conclude(alias);
}

void swi_aliases_clear(swi_usage *usage) {
    while (usage->aliases) {
        swi_alias *alias = usage->aliases;
        usage->aliases = alias->next;
        free_alias(alias);
    }
}
