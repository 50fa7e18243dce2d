/* Ctrl-C and its kin, for a command that has something to finish first. */
#ifndef CLI_INTERRUPT_H
#define CLI_INTERRUPT_H

#include <signal.h>
#include <stdbool.h>

/* From now on SIGINT, SIGTERM and SIGHUP are only noted. A second Ctrl-C ends the process. */
void cli_catch_interrupts(void);
bool cli_is_interrupted(void);
const volatile sig_atomic_t *cli_interrupt_flag(void); /* the same, for the library to watch */

/* Dies of the signal that was noted, if any. Only that tells a shell to end its script too. */
void cli_end_if_interrupted(void);

#endif
