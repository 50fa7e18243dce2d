/* Defines AK_SANITIZE_ADDRESS under AddressSanitizer, which GCC and Clang announce differently. */
#ifndef AK_BASE_SANITIZER_H
#define AK_BASE_SANITIZER_H

#if defined(__SANITIZE_ADDRESS__)
#define AK_SANITIZE_ADDRESS
#elif defined(__has_feature)
#if __has_feature(address_sanitizer)
#define AK_SANITIZE_ADDRESS
#endif
#endif

#endif
