export function Logo() {
  return (
    <svg class="logo" viewBox="0 0 32 32" aria-hidden="true">
      <rect width="32" height="32" rx="8" />
      <path d="M11 6v14.5a5.5 5.5 0 1 0 5.5-5.5H15" />
    </svg>
  );
}
