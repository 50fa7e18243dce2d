/* The corpus: real programs and hardware recordings, which are kept outside the repository in the
 * folder that ANEKIT_CORPUS names (by default ../shared). */
#ifndef TESTS_SUPPORT_CORPUS_H
#define TESTS_SUPPORT_CORPUS_H

typedef struct corpus_file {
    char path[1024];
} corpus_file;

/* Locates a path such as "corpus/mil/CASES.tsv", which need not exist. On a machine without the
 * corpus it skips the running test instead of returning, so call it before allocating. */
corpus_file corpus_path(const char *format, ...) __attribute__((format(printf, 1, 2)));

#endif
