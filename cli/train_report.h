/* What `train` prints: a heading, progress, and a summary. */
#ifndef CLI_TRAIN_REPORT_H
#define CLI_TRAIN_REPORT_H

#include "anekit/train.h"
#include "command.h"

typedef struct cli_train_report {
    anekit_training *training;
    const anekit_training_options *options;
    bool is_terminal;
    bool has_open_line; /* which the next one will replace */
    size_t notes_shown;
    double start_ms;
    double shown_ms;
    double first_step_ms; /* when it ended */
    double loss_sum;      /* these two are since the last line */
    int64_t loss_count;
    double step_seconds; /* without validation and saves */
} cli_train_report;

cli_train_report cli_train_report_start(anekit_training *training,
                                        const anekit_training_options *options);
void cli_train_report_step(cli_train_report *report, const anekit_progress *progress);

/* Call it before printing anything else. */
void cli_train_report_end_line(cli_train_report *report);

cli_exit cli_train_report_summary(const cli_train_report *report, bool as_json);

#endif
