export function Meter({ label, detail, percent }: { label: string; detail: string; percent: number }) {
  return (
    <div className="meter">
      <strong>{label}</strong>
      <small>{detail}</small>
      <progress aria-label={label} className={percent >= 85 ? "warn" : undefined} value={percent} max={100} />
    </div>
  );
}
