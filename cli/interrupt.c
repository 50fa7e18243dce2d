#include "interrupt.h"

#include <signal.h>
#include <stdio.h>

static volatile sig_atomic_t caught_signal;

/* A second Ctrl-C ends the process at once. Other signals may well come twice. */
static void note_signal(int number) {
    if (number == SIGINT) {
        (void)signal(SIGINT, SIG_DFL);
    }
    caught_signal = number;
}

void cli_catch_interrupts(void) {
    struct sigaction action = {.sa_flags = SA_RESTART};
    action.sa_handler = note_signal;
    (void)sigaction(SIGINT, &action, NULL);
    (void)sigaction(SIGTERM, &action, NULL);
    struct sigaction hangup;
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN) { /* nohup */
        (void)sigaction(SIGHUP, &action, NULL);
    }
    /* Ctrl-C also ends a `tee` that reads the progress, and the save must outlive it. */
    (void)signal(SIGPIPE, SIG_IGN);
}

bool cli_is_interrupted(void) {
    return caught_signal != 0;
}

const volatile sig_atomic_t *cli_interrupt_flag(void) {
    return &caught_signal;
}

void cli_end_if_interrupted(void) {
    if (caught_signal != 0) {
        (void)fflush(stdout);
        (void)signal(caught_signal, SIG_DFL);
        (void)raise(caught_signal);
    }
}
