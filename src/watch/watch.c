#include "watch/watch.h"

#include <pthread.h>
#include <string.h>

#include "base/blocking.h"
#include "base/hash_map.h"
#include "base/memory.h"
#include "explain/copies.h"
#include "explain/fix.h"
#include "history/site.h"
#include "report/report.h"
#include "watch/gauge.h"

enum {
    MOST_TALLIES = 50000, /* of copies, and as many of findings */
    KEY_WORDS = 7
};

typedef struct tally_key {
    uint64_t words[KEY_WORDS];
} tally_key;

/* A tally counts the copies of one reason, or the findings of one kind, at one site. The site stays
 * unresolved until it is reported. */
typedef struct site_tally {
    tally_key key;
    sw_site site;
    const char *form;
    const char *subject; /* the reason, or the kind's name; static */
    int64_t calls;
    bool is_hidden;
    swi_copy_tally copies;
    sw_error *finding;
} site_tally;

struct sw_watch {
    sw_watch *next; /* among the open ones */
    bool is_open;
    sw_watch_mode mode;
    pthread_t thread;
    swi_hash_map copies, findings; /* These hold tallies. */
    swi_hash_map edited; /* This has a tally for each call whose copy the program wrote to. */
    swi_gauge memory;
    double seconds;          /* This is the time of all tensor operations. */
    bool is_asynchronous;    /* A tensor was on a device, whose work the host cannot time. */
    unsigned limits_reached; /* a bit for each swi_limit */
    bool has_missed;         /* Memory ran out, so something went unrecorded. */
};

static sw_watch *open_watches;
static int64_t next_serial = 1, edit_count;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static _Thread_local int lock_depth;
/* No copy has yet claimed this much of the time of the thread's latest call. It is negative if that
 * call was not timed. */
static _Thread_local double unclaimed_seconds = -1;

/* A binding's lock covers all this already, and waiting for a second under it could deadlock. */
void swi_watch_lock(void) {
    if (!swi_is_serialised && lock_depth++ == 0)
        pthread_mutex_lock(&mutex);
}

void swi_watch_unlock(void) {
    if (!swi_is_serialised && --lock_depth == 0)
        pthread_mutex_unlock(&mutex);
}

static void hold_lock_across_fork(void) {
    pthread_atfork(swi_watch_lock, swi_watch_unlock, swi_watch_unlock);
}

sw_watch *sw_watch_start(sw_watch_mode mode) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, hold_lock_across_fork);
    sw_watch *watch = swi_allocate(sizeof *watch);
    if (!watch)
        return NULL;
    swi_watch_lock();
    if (!open_watches)
        swi_notes_forget();
    *watch = (sw_watch){.next = open_watches,
                        .is_open = true,
                        .mode = mode,
                        .thread = pthread_self(),
                        .copies = {.key_words = KEY_WORDS},
                        .findings = {.key_words = KEY_WORDS},
                        .edited = {.key_words = KEY_WORDS}};
    swi_gauge_open(&watch->memory, next_serial);
    unclaimed_seconds = -1;
    open_watches = watch;
    swi_open_watches++;
    if (mode == SW_WATCH_INCLUDE_META)
        swi_meta_watches++;
    swi_watch_unlock();
    return watch;
}

static void close_watch(sw_watch *watch) {
    for (sw_watch **link = &open_watches; *link; link = &(*link)->next)
        if (*link == watch) {
            *link = watch->next;
            swi_open_watches--;
            if (watch->mode == SW_WATCH_INCLUDE_META)
                swi_meta_watches--;
            break;
        }
    watch->is_open = false;
}

/* What is left is judged for this watch alone, since the program goes on for the others. */
void sw_watch_stop(sw_watch *watch) {
    swi_watch_lock();
    if (watch && watch->is_open) {
        close_watch(watch);
        sw_watch *others = open_watches;
        watch->next = NULL;
        open_watches = watch;
        swi_open_watches++;
        swi_notes_conclude(watch->memory.first_serial);
        swi_gauge_close(&watch->memory);
        swi_open_watches--;
        open_watches = others;
    }
    swi_watch_unlock();
}

static void free_tallies(swi_hash_map *tallies) {
    for (size_t i = 0; i < tallies->count; i++) {
        site_tally *tally = tallies->pairs[i].value;
        swi_site_drop(&tally->site);
        swi_copy_tally_clear(&tally->copies);
        sw_error_release(tally->finding);
        swi_free(tally);
    }
    swi_hash_map_free(tallies);
}

void sw_watch_release(sw_watch *watch) {
    if (!watch)
        return;
    swi_watch_lock();
    close_watch(watch);
    swi_watch_unlock();
    free_tallies(&watch->copies);
    free_tallies(&watch->findings);
    free_tallies(&watch->edited);
    swi_gauge_free(&watch->memory);
    swi_free(watch);
}

int64_t sw_watch_unknown_size(void) {
    return swi_unknown_size();
}

void swi_watch_miss(void) {
    swi_watch_lock();
    for (sw_watch *watch = open_watches; watch; watch = watch->next)
        watch->has_missed = true;
    swi_watch_unlock();
}

void swi_watch_reach(swi_limit limit) {
    assert(swi_is_serialised || lock_depth > 0);
    for (sw_watch *watch = open_watches; watch; watch = watch->next)
        watch->limits_reached |= 1U << limit;
}

static tally_key key_of(const swi_attempt *attempt, const char *subject) {
    const sw_site *site = attempt->site ? attempt->site : &(const sw_site){0};
    return (tally_key){{(uint64_t)site->line, (uintptr_t)site->source, (uintptr_t)site->file,
                        (uintptr_t)site->spelling, (uintptr_t)site->module,
                        (uintptr_t)swi_call_form(attempt->call), (uintptr_t)subject}};
}

/* Finds or makes the tally of the attempt's site and `subject`, among the watch's copies or its
 * findings. Returns NULL if there is no room. */
static site_tally *tally_of(sw_watch *watch, swi_hash_map *tallies, const swi_attempt *attempt,
                            const char *subject) {
    tally_key key = key_of(attempt, subject);
    site_tally *tally = swi_hash_map_get(tallies, key.words);
    if (tally)
        return tally;
    if (tallies->count == MOST_TALLIES) {
        watch->limits_reached |=
            1U << (tallies == &watch->findings ? SWI_LIMIT_FINDINGS : SWI_LIMIT_COPIES);
        return NULL;
    }
    tally = swi_allocate(sizeof *tally);
    if (tally)
        *tally = (site_tally){.key = key, .form = swi_call_form(attempt->call), .subject = subject};
    if (!tally || !swi_hash_map_add(tallies, tally->key.words, tally)) {
        swi_free(tally);
        watch->has_missed = true;
        return NULL;
    }
    tally->site = swi_site_keep(attempt->site);
    return tally;
}

int64_t swi_watch_next_serial(void) {
    assert(swi_is_serialised || lock_depth > 0);
    return next_serial++;
}

void swi_watch_count_birth(const swi_holding *held) {
    assert(swi_is_serialised || lock_depth > 0);
    const char *device = held->maker->device;
    bool is_on_device = held->nbytes > 0 && strcmp(device, "cpu") != 0;
    for (sw_watch *watch = open_watches; watch; watch = watch->next) {
        swi_gauge_rise(&watch->memory, held);
        watch->is_asynchronous |= is_on_device && strcmp(device, "meta") != 0;
    }
}

void swi_watch_count_death(const swi_holding *held) {
    assert(swi_is_serialised || lock_depth > 0);
    for (sw_watch *watch = open_watches; watch; watch = watch->next)
        swi_gauge_fall(&watch->memory, held, next_serial);
}

void swi_watch_backdate(swi_holding *held) {
    assert(swi_is_serialised || lock_depth > 0);
    for (sw_watch *watch = open_watches; watch; watch = watch->next)
        if (swi_gauge_backdate(&watch->memory, held))
            held->sized_at = 0;
}

int64_t sw_watch_bytes_alive(void) {
    int64_t level = 0;
    swi_watch_lock();
    for (const sw_watch *watch = open_watches; watch; watch = watch->next)
        level = watch->memory.curve.level;
    swi_watch_unlock();
    return level;
}

void sw_watch_spent(double seconds) {
    bool is_time = seconds >= 0 && seconds < SWI_MOST_SECONDS;
    unclaimed_seconds = is_time ? seconds : -1;
    if (!is_time)
        return;
    swi_watch_lock();
    for (sw_watch *watch = open_watches; watch; watch = watch->next)
        watch->seconds += seconds;
    swi_watch_unlock();
}

static sw_error *explain_forbidden(const swi_attempt *attempt, int64_t nbytes, const char *reason) {
    sw_error draft;
    swi_error_begin(&draft, attempt, SW_RUNTIME_ERROR, SW_HIDDEN_COPY);
    swi_text_fill(&draft.finding.message, "a hidden copy of {0:bytes} is forbidden here", &nbytes);
    swi_text_add(&draft.finding.because, reason);
    const swi_step *input = attempt->input;
    bool is_about_layout = input && attempt->call->op != &swi_op_to;
    if (is_about_layout)
        swi_finding_blame(&draft.finding, swi_first_gap(input));
    return swi_error_finish(&draft);
}

/* Gives the copy its part of the latest call's time, so that no time is counted twice. */
static void claim_time(swi_copy_entry *copy) {
    if (unclaimed_seconds < 0 || (copy->timing == SW_TIMED_BY_EQUIVALENT && !(copy->seconds >= 0)))
        copy->timing = SW_UNTIMED;
    if (copy->timing == SW_UNTIMED)
        return;
    if (copy->timing == SW_TIMED_BY_CALL || copy->seconds > unclaimed_seconds)
        copy->seconds = unclaimed_seconds;
    unclaimed_seconds -= copy->seconds;
}

sw_error *swi_watch_copied(const swi_attempt *attempt, swi_copy_entry copy) {
    if (!swi_dialect_at(attempt->site)->has_strides)
        return NULL;
    claim_time(&copy);
    bool is_forbidden = false;
    swi_watch_lock();
    for (sw_watch *watch = open_watches; watch && copy.is_hidden; watch = watch->next)
        is_forbidden |= watch->mode == SW_WATCH_FORBID_HIDDEN_COPIES &&
                        pthread_equal(watch->thread, pthread_self());
    for (sw_watch *watch = open_watches; watch && !is_forbidden; watch = watch->next) {
        site_tally *tally = tally_of(watch, &watch->copies, attempt, copy.reason);
        if (!tally)
            continue;
        tally->is_hidden = copy.is_hidden;
        tally->calls++;
        swi_copy_tally_add(&tally->copies, &copy);
    }
    swi_watch_unlock();
    return is_forbidden ? explain_forbidden(attempt, copy.nbytes, copy.reason) : NULL;
}

void swi_watch_judge_copy(const swi_step *copy, const swi_step *reader) {
    assert(swi_is_serialised || lock_depth > 0);
    tally_key key =
        key_of(&(swi_attempt){.site = &copy->site, .call = &copy->call}, swi_copy_reason(copy));
    for (sw_watch *watch = open_watches; watch; watch = watch->next) {
        site_tally *tally = swi_hash_map_get(&watch->copies, key.words);
        if (tally)
            swi_copy_tally_judge(&tally->copies, copy, reader);
    }
}

/* A copy's step and its entry in the ledger share a site, but may not share a form or a reason. */
static swi_attempt any_call_at(const sw_site *site) {
    static const swi_call any = {0};
    return (swi_attempt){.site = site, .call = &any};
}

void swi_watch_edit_copy(const swi_step *copy) {
    assert(swi_is_serialised || lock_depth > 0);
    swi_attempt attempt = any_call_at(&copy->site);
    for (sw_watch *watch = open_watches; watch; watch = watch->next)
        tally_of(watch, &watch->edited, &attempt, NULL);
    edit_count++;
}

int64_t swi_watch_edits(void) {
    assert(swi_is_serialised || lock_depth > 0);
    return edit_count;
}

bool swi_warning_begin_unplaced(sw_error *draft, const swi_attempt *attempt, sw_kind kind) {
    bool is_about_memory =
        kind == SW_NEEDLESS_COPY || kind == SW_PINNED_STORAGE || kind == SW_ALIASED_WRITE;
    if (is_about_memory && !swi_dialect_at(attempt->site)->has_strides)
        return false;
    bool is_news = false;
    swi_watch_lock();
    for (sw_watch *watch = open_watches; watch; watch = watch->next) {
        site_tally *tally = tally_of(watch, &watch->findings, attempt, sw_kind_name(kind));
        if (tally) {
            tally->calls++;
            is_news |= !tally->finding;
        }
    }
    swi_watch_unlock();
    bool is_note = kind == SW_NEEDLESS_COPY || kind == SW_STORAGE_MOVED;
    if (is_news)
        *draft =
            (sw_error){.count = 1,
                       .finding = {.kind = kind,
                                   .dialect = swi_dialect_name(attempt->site),
                                   .severity = is_note ? SW_SEVERITY_NOTE : SW_SEVERITY_WARNING}};
    return is_news;
}

bool swi_warning_begin(sw_error *draft, const swi_attempt *attempt, sw_kind kind) {
    if (!swi_warning_begin_unplaced(draft, attempt, kind))
        return false;
    swi_place_set(&draft->finding.site, attempt->site, attempt->call);
    return true;
}

void swi_warning_finish(sw_error *draft, const swi_attempt *attempt) {
    const char *subject = sw_kind_name(draft->finding.kind);
    sw_error *warning = swi_error_finish(draft);
    swi_watch_lock();
    for (sw_watch *watch = open_watches; watch; watch = watch->next) {
        site_tally *tally = tally_of(watch, &watch->findings, attempt, subject);
        if (warning == &swi_out_of_memory_error)
            watch->has_missed = true;
        else if (tally && !tally->finding)
            tally->finding = sw_error_retain(warning);
    }
    swi_watch_unlock();
    sw_error_release(warning);
}

void swi_warning_withdraw(const swi_attempt *attempt, sw_kind kind) {
    swi_watch_lock();
    for (sw_watch *watch = open_watches; watch; watch = watch->next) {
        site_tally *tally = tally_of(watch, &watch->findings, attempt, sw_kind_name(kind));
        if (tally && tally->calls > 0)
            tally->calls--;
    }
    swi_watch_unlock();
}

/* A line's calls may have had any arguments, so only the operation's name is given. On a host
 * that feeds a device, a call's time may be that of a launch, or of a wait for earlier work. */
static void report_copies(sw_report *report, const sw_watch *watch, const site_tally *tally) {
    swi_place place = {0};
    swi_place_name(&place, &tally->site, tally->form);
    sw_copy_record copies = {.struct_size = sizeof copies,
                             .site = place.view,
                             .calls = tally->calls,
                             .reason = tally->subject,
                             .is_hidden = tally->is_hidden};
    copies.site.source = NULL;
    if (!watch->is_asynchronous) {
        copies.seconds = tally->copies.seconds;
        copies.timed_calls = tally->copies.timed_calls;
        copies.equivalent_calls = tally->copies.equivalent_calls;
    }
    swi_copy_tally advised = tally->copies;
    swi_attempt attempt = any_call_at(&tally->site);
    tally_key key = key_of(&attempt, NULL);
    if (swi_hash_map_get(&watch->edited, key.words))
        advised.repeated_bytes = 0; /* A copy that is edited cannot serve twice. */
    swi_copy_tally_report(&advised, copies, report);
    report->failed |= swi_place_failed(&place);
    swi_place_free(&place);
}

static void report_limits(sw_report *report, unsigned reached) {
    static const char *const past[] = {
        [SWI_LIMIT_COPIES] = "copies past the limit of 50,000 call sites",
        [SWI_LIMIT_FINDINGS] = "findings past the limit of 50,000 call sites",
        [SWI_LIMIT_ALIASES] = "aliases of one storage past the limit of 64 call sites"};
    for (size_t limit = 0; limit < SWI_COUNT(past); limit++)
        if (reached >> limit & 1)
            sw_report_add_unwatched(report, past[limit]);
}

size_t sw_watch_finding_sites(const sw_watch *watch) {
    swi_watch_lock();
    size_t count = watch ? watch->findings.count : 0;
    swi_watch_unlock();
    return count;
}

void sw_watch_report(const sw_watch *watch, sw_report *report) {
    if (!watch || !report)
        return;
    swi_watch_lock();
    report->failed |= watch->has_missed;
    report_limits(report, watch->limits_reached);
    for (size_t i = 0; i < watch->copies.count; i++)
        report_copies(report, watch, watch->copies.pairs[i].value);
    for (size_t i = 0; i < watch->findings.count; i++) {
        const site_tally *tally = watch->findings.pairs[i].value;
        if (tally->finding && tally->calls > 0)
            swi_report_add_copy(report, &tally->finding->finding, tally->calls);
    }
    sw_memory_record costs = {.struct_size = sizeof costs,
                              .operation_seconds = watch->seconds,
                              .is_asynchronous = watch->is_asynchronous};
    swi_gauge_report(&watch->memory, costs, report);
    swi_watch_unlock();
}
