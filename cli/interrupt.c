#include "interrupt.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <time.h>

/* A wrapper such as `timeout` passes a Ctrl-C on, so one press can arrive twice. */
#define SAME_PRESS_MS 500

static volatile sig_atomic_t caught_signal;
static atomic_llong first_press_ms;

static bool is_second_press(void) {
    struct timespec now;
    (void)clock_gettime(CLOCK_MONOTONIC, &now);
    long long now_ms = now.tv_sec * 1000LL + now.tv_nsec / 1000000;
    long long first_ms = 0;
    return !atomic_compare_exchange_strong(&first_press_ms, &first_ms, now_ms) &&
           now_ms - first_ms > SAME_PRESS_MS;
}

/* A second Ctrl-C ends the process at once. Other signals may well come twice. */
static void note_signal(int number) {
    if (number == SIGINT && is_second_press()) {
        (void)signal(SIGINT, SIG_DFL);
        (void)raise(SIGINT);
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
