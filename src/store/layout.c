#include "store/layout.h"

#include <limits.h>
#include <unistd.h>

#define FIELD NM_SCHEMA_FIELD

static const struct nm_schema_field setting_fields[] = {
    FIELD(nm_setting, name, TEXT, NONE, NULL),
    FIELD(nm_setting, value, EXACT, NONE, NULL),
};
static const struct nm_schema setting = NM_SCHEMA(nm_setting, setting_fields);

static const struct nm_schema_field settings_fields[] = {
    FIELD(nm_settings, protocol, TEXT, NONE, NULL),
    FIELD(nm_settings, operand, EXACT, NONE, NULL),
    FIELD(nm_settings, method, TEXT, NONE, NULL),
    FIELD(nm_settings, executor, TEXT, NONE, NULL),
    FIELD(nm_settings, command, LIST, NONE, &nm_schema_exact_text),
    FIELD(nm_settings, folder, EXACT, NONE, NULL),
    FIELD(nm_settings, options, LIST, NONE, &setting),
    FIELD(nm_settings, words, LIST, NONE, &nm_schema_text),
    FIELD(nm_settings, paths, EXACT, NONE, NULL),
    FIELD(nm_settings, is_private, FLAG, NONE, NULL),
    FIELD(nm_settings, created, TIME, NONE, NULL),
};
static const struct nm_schema settings = NM_SCHEMA(nm_settings, settings_fields);

static const struct nm_schema_field campaign_fields[] = {
    FIELD(nm_campaign_file, format, COUNT, NONE, NULL),
    FIELD(nm_campaign_file, campaign, STRUCT, NONE, &settings),
};
const struct nm_schema nm_campaign_schema = NM_SCHEMA(nm_campaign_file, campaign_fields);
const struct nm_schema nm_format_schema = { sizeof(struct nm_campaign_file), campaign_fields, 1 };

static const struct nm_schema_field frame_fields[] = {
    FIELD(nm_finding_frame, module, TEXT, NONE, NULL),
    FIELD(nm_finding_frame, offset, HASH, NONE, NULL),
    FIELD(nm_finding_frame, function, TEXT, NONE, NULL),
    FIELD(nm_finding_frame, file, TEXT, NONE, NULL),
    FIELD(nm_finding_frame, line, COUNT, NONE, NULL),
};
static const struct nm_schema frame = NM_SCHEMA(nm_finding_frame, frame_fields);

static const struct nm_schema_field finding_fields[] = {
    FIELD(nm_finding, id, TEXT, NONE, NULL),
    FIELD(nm_finding, kind, TEXT, NONE, NULL),
    FIELD(nm_finding, title, TEXT, NONE, NULL),
    FIELD(nm_finding, cause, TEXT, NONE, NULL),
    FIELD(nm_finding, rule, TEXT, NONE, NULL),
    FIELD(nm_finding, confirmed, FLAG, NONE, NULL),
    FIELD(nm_finding, recurred, COUNT, NONE, NULL),
    FIELD(nm_finding, attempts, COUNT, NONE, NULL),
    FIELD(nm_finding, signature, HASH, NONE, NULL),
    FIELD(nm_finding, found, TIME, NONE, NULL),
    FIELD(nm_finding, first_test, COUNT, NONE, NULL),
    FIELD(nm_finding, fixed, FLAG, NONE, NULL),
    FIELD(nm_finding, build, HASH, NONE, NULL),
    FIELD(nm_finding, id_version, COUNT, NONE, NULL),
    FIELD(nm_finding, former_ids, LIST, NONE, &nm_schema_text),
    FIELD(nm_finding, version_0_id, TEXT, NONE, NULL),
    FIELD(nm_finding, replies, LIST, NONE, &nm_schema_exact_text),
    FIELD(nm_finding, frames, LIST, NONE, &frame),
    FIELD(nm_finding, fields, LIST, NONE, &nm_schema_text),
    FIELD(nm_finding, conversation, LIST, NONE, &nm_schema_text),
};
const struct nm_schema nm_finding_schema = NM_SCHEMA(nm_finding, finding_fields);

static const struct nm_schema_field class_fields[] = {
    FIELD(nm_class_stats, name, TEXT, KEY, NULL),
    FIELD(nm_class_stats, example, TEXT, LATEST, NULL),
    FIELD(nm_class_stats, hits, COUNT, SUM, NULL),
};
static const struct nm_schema reply_class = NM_SCHEMA(nm_class_stats, class_fields);

static const struct nm_schema_field transition_fields[] = {
    FIELD(nm_transition_stats, from, TEXT, KEY, NULL),
    FIELD(nm_transition_stats, message, TEXT, KEY, NULL),
    FIELD(nm_transition_stats, to, TEXT, KEY, NULL),
    FIELD(nm_transition_stats, hits, COUNT, SUM, NULL),
};
static const struct nm_schema transition = NM_SCHEMA(nm_transition_stats, transition_fields);

static const struct nm_schema_field state_fields[] = {
    FIELD(nm_state_stats, name, TEXT, KEY, NULL),
    FIELD(nm_state_stats, reached, FLAG, SUM, NULL),
    FIELD(nm_state_stats, refusal, TEXT, LATEST, NULL),
    FIELD(nm_state_stats, hits, COUNT, SUM, NULL),
};
static const struct nm_schema state = NM_SCHEMA(nm_state_stats, state_fields);

static const struct nm_schema_field rule_fields[] = {
    FIELD(nm_rule_stats, id, TEXT, KEY, NULL),
    FIELD(nm_rule_stats, source, TEXT, LATEST, NULL),
    FIELD(nm_rule_stats, text, TEXT, LATEST, NULL),
    FIELD(nm_rule_stats, covered, COUNT, SUM, NULL),
    FIELD(nm_rule_stats, violated, COUNT, SUM, NULL),
    FIELD(nm_rule_stats, cause, TEXT, LATEST, NULL),
};
static const struct nm_schema rule = NM_SCHEMA(nm_rule_stats, rule_fields);

static const struct nm_schema_field strategy_fields[] = {
    FIELD(nm_strategy_stats, name, TEXT, KEY, NULL),
    FIELD(nm_strategy_stats, tests, COUNT, SUM, NULL),
    FIELD(nm_strategy_stats, cost, COUNT, SUM, NULL),
    FIELD(nm_strategy_stats, kept, COUNT, SUM, NULL),
    FIELD(nm_strategy_stats, findings, COUNT, SUM, NULL),
};
static const struct nm_schema strategy = NM_SCHEMA(nm_strategy_stats, strategy_fields);

static const struct nm_schema_field hit_fields[] = {
    FIELD(nm_finding_stats, id, TEXT, KEY, NULL),
    FIELD(nm_finding_stats, hits, COUNT, SUM, NULL),
    FIELD(nm_finding_stats, ignored, FLAG, LATEST, NULL),
};
static const struct nm_schema hit = NM_SCHEMA(nm_finding_stats, hit_fields);

static const struct nm_schema_field covered_file_fields[] = {
    FIELD(nm_covered_file, path, TEXT, NONE, NULL),
    FIELD(nm_covered_file, identity, HASH, NONE, NULL),
    FIELD(nm_covered_file, total, COUNT, NONE, NULL),
    FIELD(nm_covered_file, reached, BYTES, NONE, NULL),
    FIELD(nm_covered_file, edges, BYTES, NONE, NULL),
};
static const struct nm_schema covered_file = NM_SCHEMA(nm_covered_file, covered_file_fields);

static const struct nm_schema_field coverage_fields[] = {
    FIELD(nm_coverage_stats, source, TEXT, NONE, NULL),
    FIELD(nm_coverage_stats, identity, HASH, NONE, NULL),
    FIELD(nm_coverage_stats, from_valid_sessions, COUNT, NONE, NULL),
    FIELD(nm_coverage_stats, total, COUNT, NONE, NULL),
    FIELD(nm_coverage_stats, bitmap, BYTES, NONE, NULL),
    FIELD(nm_coverage_stats, files, LIST, NONE, &covered_file),
};
static const struct nm_schema coverage = NM_SCHEMA(nm_coverage_stats, coverage_fields);

static const struct nm_schema_field blocker_fields[] = {
    FIELD(nm_blocker_stats, module, TEXT, NONE, NULL),
    FIELD(nm_blocker_stats, offset, HASH, NONE, NULL),
    FIELD(nm_blocker_stats, function, TEXT, NONE, NULL),
    FIELD(nm_blocker_stats, file, TEXT, NONE, NULL),
    FIELD(nm_blocker_stats, line, COUNT, NONE, NULL),
    FIELD(nm_blocker_stats, behind, COUNT, NONE, NULL),
    FIELD(nm_blocker_stats, wanted, TEXT, NONE, NULL),
    FIELD(nm_blocker_stats, is_string, FLAG, NONE, NULL),
    FIELD(nm_blocker_stats, looks_up, FLAG, NONE, NULL),
    FIELD(nm_blocker_stats, call, TEXT, NONE, NULL),
    FIELD(nm_blocker_stats, variable, TEXT, NONE, NULL),
    FIELD(nm_blocker_stats, was_probed, FLAG, NONE, NULL),
    FIELD(nm_blocker_stats, moves, FLAG, NONE, NULL),
    FIELD(nm_blocker_stats, message, TEXT, NONE, NULL),
    FIELD(nm_blocker_stats, mentions, LIST, NONE, &nm_schema_text),
};
static const struct nm_schema blocker = NM_SCHEMA(nm_blocker_stats, blocker_fields);

/* The overview joins seconds, coverage, blockers and warnings itself: they depend on who ran what,
 * when. */
static const struct nm_schema_field stats_fields[] = {
    FIELD(nm_stats, seconds, TIME, NONE, NULL),
    FIELD(nm_stats, tests, COUNT, SUM, NULL),
    FIELD(nm_stats, messages, COUNT, SUM, NULL),
    FIELD(nm_stats, invalid, COUNT, SUM, NULL),
    FIELD(nm_stats, filtered, COUNT, SUM, NULL),
    FIELD(nm_stats, audited, COUNT, SUM, NULL),
    FIELD(nm_stats, stable, COUNT, SUM, NULL),
    FIELD(nm_stats, imported, COUNT, SUM, NULL),
    FIELD(nm_stats, imported_used, COUNT, SUM, NULL),
    FIELD(nm_stats, suite_done, COUNT, SUM, NULL),
    FIELD(nm_stats, suite_total, COUNT, MOST, NULL),
    FIELD(nm_stats, only_before_login, FLAG, LATEST, NULL),
    FIELD(nm_stats, executor, TEXT, LATEST, NULL),
    FIELD(nm_stats, executor_reason, TEXT, LATEST, NULL),
    FIELD(nm_stats, coverage, STRUCT, NONE, &coverage),
    FIELD(nm_stats, classes, LIST, SUM, &reply_class),
    FIELD(nm_stats, transitions, LIST, SUM, &transition),
    FIELD(nm_stats, states, LIST, SUM, &state),
    FIELD(nm_stats, steps, LIST, SUM, &transition),
    FIELD(nm_stats, rules, LIST, SUM, &rule),
    FIELD(nm_stats, strategies, LIST, SUM, &strategy),
    FIELD(nm_stats, findings, LIST, SUM, &hit),
    FIELD(nm_stats, blockers, LIST, NONE, &blocker),
    FIELD(nm_stats, warnings, LIST, NONE, &nm_schema_text),
    FIELD(nm_stats, baseline_reports, LIST, SUM, &nm_schema_text),
};
const struct nm_schema nm_stats_schema = NM_SCHEMA(nm_stats, stats_fields);

static const struct nm_schema_field sample_fields[] = {
    FIELD(nm_stats_point, seconds, TIME, NONE, NULL),
    FIELD(nm_stats_point, tests, COUNT, NONE, NULL),
    FIELD(nm_stats_point, coverage, COUNT, NONE, NULL),
    FIELD(nm_stats_point, rules_covered, COUNT, NONE, NULL),
    FIELD(nm_stats_point, rules_violated, COUNT, NONE, NULL),
    FIELD(nm_stats_point, states, COUNT, NONE, NULL),
};
static const struct nm_schema sample = NM_SCHEMA(nm_stats_point, sample_fields);

static const struct nm_schema_field worker_fields[] = {
    FIELD(nm_worker_file, host, TEXT, NONE, NULL),
    FIELD(nm_worker_file, opened, TIME, NONE, NULL),
    FIELD(nm_worker_file, began, TIME, NONE, NULL),
    FIELD(nm_worker_file, updated, TIME, NONE, NULL),
    FIELD(nm_worker_file, saves, COUNT, NONE, NULL),
    FIELD(nm_worker_file, finished, FLAG, NONE, NULL),
    FIELD(nm_worker_file, stats, STRUCT, NONE, &nm_stats_schema),
    FIELD(nm_worker_file, series, LIST, NONE, &sample),
};
const struct nm_schema nm_worker_schema = NM_SCHEMA(nm_worker_file, worker_fields);

struct nm_disk_name nm_worker_file_name(const char *worker)
{
    return nm_disk_name(NM_WORKERS "/%s/" NM_WORKER_FILE, worker);
}

struct nm_disk_name nm_finding_file_name(const char *id)
{
    return nm_disk_name(NM_FINDINGS "/%s/" NM_FINDING_FILE, id);
}

bool nm_worker_file_is_alive(const struct nm_worker_file *file)
{
    double silence = nm_disk_time() - file->updated;
    return !file->finished && silence < NM_WORKER_SILENCE_SECONDS &&
           silence > -NM_WORKER_SILENCE_SECONDS;
}

struct nm_disk_name nm_worker_host(void)
{
    struct nm_disk_name host = { "" };
    gethostname(host.text, HOST_NAME_MAX + 1);
    return host;
}
