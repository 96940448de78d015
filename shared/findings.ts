import * as z from 'zod';

const severitySchema = z.enum(['error', 'warning', 'info']);
export type Severity = z.infer<typeof severitySchema>;

/** Something the admin should know. An `error` makes its run incomplete or failed. */
export const findingSchema = z.object({
  code: z.string(),
  severity: severitySchema,
  message: z.string(),
  remedy: z.string(),
  path: z.string().optional(),
});
export type Finding = z.infer<typeof findingSchema>;

/** Every finding code, with its usual severity and remedy. Scripts depend on the codes. */
const catalogue = {
  'invalid-input': ['error', 'Correct the value and try again.'],
  'connection-failed': [
    'error',
    'Check the address, the firewall and the proxy setting, then run again. Finished work is kept.',
  ],
  'auth-failed': ['error', 'Check the credential and its permissions, then run again.'],
  'credential-expired': [
    'error',
    'Sign in again or make a new SAS, then run again. Finished work is kept.',
  ],
  'credential-expiring': ['warning', 'Have a new credential ready, or use one that lasts longer.'],
  'credential-renewal': [
    'warning',
    'Give the connection or the set a new credential, or renew the AWS profile or sign-in. The run goes on by itself.',
  ],
  'credential-needed': ['warning', 'Edit the connection, and enter it.'],
  'secrets-locked': ['error', 'Unlock them, then try again.'],
  throttled: ['warning', 'Set a bandwidth limit, or have the limits raised.'],
  'store-missing': ['error', 'Check the spelling, or create the folder, bucket or container.'],
  'store-full': ['error', 'Free some space, then run again. Finished work is kept.'],
  'store-refused': ['error', "Act on the store's reason, then run again."],
  'clock-skew': ['warning', "Set this machine's clock. Crossdock corrects for it meanwhile."],
  'precopy-failed': ['error', 'Run again to retry what failed. Finished blobs are skipped.'],
  'missing-blob': ['error', 'Restore the blob from a backup if it is needed, then run again.'],
  'corrupt-blob': ['error', 'Restore the blob from a backup, then run again.'],
  'archived-object': ['error', 'Restore it from the archive tier, then run again.'],
  'wrong-size-replaced': ['warning', 'Nothing to do, unless something else writes to the target.'],
  'left-out': ['warning', 'Copy these another way if they are needed.'],
  'bookkeeping-left-out': ['info', 'Nothing to do. The target repository writes its own.'],
  'layout-differs': ['warning', 'Pass the --layout that the target already uses.'],
  'copied-server-side': [
    'info',
    'To hash every byte, pass --no-server-side. The bytes then pass through this machine.',
  ],
  'server-side-refused': [
    'info',
    "To copy server-side, let the target's credential and service reach the source.",
  ],
  'metadata-renamed': ['info', 'Nothing to do. Crossdock restores the name when it reads it back.'],
  'no-datastore': ['info', 'Leave out the pre-copy, or give the set a --datastore.'],
  'set-changed': [
    'error',
    'Extract with "Overwrite staging" (--overwrite-staging). It rebuilds the node index and keeps every blob.',
  ],
  'set-locked': ['error', 'Wait for the other run to end, or stop it.'],
  'staging-damaged': [
    'error',
    'Extract with "Overwrite staging" (--overwrite-staging) to rebuild the node index.',
  ],
  'pack-damaged': [
    'warning',
    'Extract again, or verify with --repair. Pruning then removes the pack, if nothing needs it.',
  ],
  'state-unusable': ['error', 'Make the folder writable, or point CROSSDOCK_HOME at another.'],
  'name-rules': ['info', 'Pass --set NAME to list the names that this affects.'],
  'format-too-new': ['error', 'Update Crossdock.'],
  'item-unreadable': ['error', 'Make it readable, or exclude it, then run again.'],
  'item-vanished': ['error', 'Run again. The next run stages it, or records it as removed.'],
  'item-changing': ['error', 'Run again once nothing is writing to it.'],
  'not-a-tree': ['error', 'Rename the object, or exclude it, then run again.'],
  'special-file': ['warning', 'Recreate it at the target if it is needed.'],
  'source-empty': ['warning', 'Check that the source is mounted and the paths are right.'],
  'paths-unchecked': ['warning', 'The set is saved. Fix the connection before you extract.'],
  'name-clash': ['error', 'Rename one of them in the source, or choose another target.'],
  'name-refused': ['error', 'Rename it in the source, or choose another target.'],
  'not-extracted': ['error', 'Extract the set first.'],
  'waiting-for-prune': ['warning', 'Nothing to do. The run goes on when the pruning ends.'],
  'staging-incomplete': [
    'warning',
    'Act on the findings of the last extraction, then extract and ingest again.',
  ],
  'target-changed': [
    'error',
    "Carry the target's version back to the source, or replace it with --overwrite. A copy is kept for --undo.",
  ],
  'too-many-deletions': [
    'error',
    'Review them with --dry-run. If they are right, raise the cap with --max-deletions.',
  ],
  'preview-outdated': ['error', 'Preview it again, and confirm what that shows.'],
  'deletions-withheld': ['error', 'Extract until a run ends complete, then ingest again.'],
  'left-at-target': ['info', 'To remove them, ingest with --delete.'],
  'link-left-out': ['warning', 'Ingest into a folder to keep links, or exclude them.'],
  'mode-reduced': ['warning', 'Set the owner and then the mode by hand, if it is needed.'],
  'attributes-not-set': [
    'warning',
    'The content is right. Ingest as the owner, with --overwrite, if these matter.',
  ],
  'attributes-differ': [
    'warning',
    'The content is right. Extract, then ingest with --overwrite, if these matter.',
  ],
  'nothing-to-undo': [
    'error',
    'Check the set and the target. "crossdock runs" lists what was ingested.',
  ],
  'item-missing': ['error', 'Extract and ingest again.'],
  'item-different': ['error', 'Extract and ingest again.'],
  'item-extra': [
    'warning',
    'Ingest with --delete to remove what the source has lost, or with --wipe to match it exactly.',
  ],
  'blob-repaired': ['warning', 'Staging is right again. Find out what damaged it.'],
  'partly-checked': ['info', 'Pass --deep to read everything.'],
  'unclaimed-blobs': ['info', 'If no extraction is to follow, remove them with --unclaimed.'],
  'repository-damaged': [
    'error',
    'Restore the segment store from a backup, or roll it back with "oak-run check". If it is a copy of a running instance, copy it again.',
  ],
  'repository-unsupported': ['error', 'Point at a TarMK repository of format 11, 12 or 13.'],
  'revisions-lost': [
    'warning',
    'If this is a copy of a running instance, copy journal.log first and the tar files after it.',
  ],
  'belongs-in-code': ['warning', 'Deploy them from your code, and take them out of the set.'],
  'audit-left-out': ['info', 'Add /var/audit to the paths, if the repository has it.'],
  'over-cloud-limit': [
    'warning',
    'Shorten it, or exclude it, if the content is going to AEM as a Cloud Service.',
  ],
  'principals-named': [
    'info',
    'Create them at the target before you install packages, or add their paths to the set.',
  ],
  'versions-not-packaged': [
    'warning',
    'To keep it, also ingest the set as files, into another target.',
  ],
  'not-packaged': ['warning', 'Set it up at the target by hand, if it is needed.'],
  'reference-outside': ['warning', 'Add that node to the set, unless the target has it.'],
  'still-referred-to': ['error', 'Ingest with --delete.'],
  'rebuilt-at-target': [
    'warning',
    'If anyone has added content there, move it away before you install them.',
  ],
  'access-replaced': [
    'warning',
    'If anyone has added entries there, add them again after you install them.',
  ],
  'passwords-included': [
    'warning',
    'Exclude the users, or guard staging and the target as you do the repository.',
  ],
  'package-oversized': [
    'warning',
    'If it is too large to upload, write binary-less packages with --reference-key.',
  ],
  'packages-gone': [
    'warning',
    'If they were never installed, ingest with --overwrite to package everything again.',
  ],
  'install-packages': ['info', 'Install them with Package Manager, in the order of their names.'],
  'export-invalid': ['error', 'Export it from Confluence again.'],
  'export-rezipped': ['warning', 'Nothing to do. It is repaired in the copy.'],
  'descriptor-missing': [
    'warning',
    'Put it beside entities.xml. Without its build number, an import may refuse the copy.',
  ],
  'illegal-characters': ['warning', 'Nothing to do. It is repaired in the copy.'],
  'null-value': [
    'warning',
    'It is repaired in the copy. To choose the value, set it in Confluence and export again.',
  ],
  'duplicate-object': ['warning', 'It is repaired in the copy. Look at the item after the import.'],
  'reference-cut': ['warning', 'It is repaired in the copy. Look at the item after the import.'],
  'attachment-size': [
    'warning',
    'It is copied as it is. Open it, and restore it from a backup if it is cut short.',
  ],
  'attachment-orphaned': ['warning', 'If it is needed, attach it to a page, and export again.'],
  'email-invalid': [
    'warning',
    'Correct it in the user directory and export again, as Cloud knows users by email.',
  ],
  'email-duplicate': [
    'warning',
    'Give each user an email of their own and export again, or Cloud will merge them.',
  ],
  'app-data': ['warning', "Move it with the app's own migration tool, if it is needed."],
  'site-data-left-out': [
    'info',
    'Set up users, groups and settings in the target site before the import.',
  ],
  'no-space': [
    'warning',
    "No space's export can hold them. To keep them, ingest the set as files too.",
  ],
  'space-key-taken': ['error', 'Give the space a new key with --space-key OLD=NEW.'],
  'restrictions-lost': [
    'warning',
    'Exclude those pages, or guard the whole tree as you would them.',
  ],
  'import-spaces': ['info', "Upload each zip through Confluence's own space import."],
  'worker-lost': [
    'error',
    'See whether the worker ran out of memory or lost its link, then retry the item.',
  ],
  'needs-review': [
    'error',
    'Look at the target. Then run the step again, or accept it and let the verification judge.',
  ],
  'shared-folders': [
    'warning',
    'Mount them on every worker, or use buckets. A worker that lacks one would write to its own disk.',
  ],
  'items-waiting': ['info', 'Run the plan again to take them further.'],
  'no-workers': ['warning', 'Start "crossdock worker" on a machine that reaches the stores.'],
  'database-refused': [
    'error',
    "Act on the database's reason, then run again. Finished work is kept.",
  ],
  'database-busy': ['error', 'Let the long transaction or query there end, then run again.'],
  'source-setting': ['error', 'Change the setting, then run again.'],
  'source-is-replica': ['warning', 'Give the table set its --primary before the cutover.'],
  'privilege-missing': ['error', 'Grant it, then run again.'],
  'mapping-invalid': ['error', 'Correct the mapping, then run again.'],
  'table-unfollowable': ['error', 'Give it copyAtCutover in the mapping.'],
  'table-keyless': ['warning', 'Give it a primary key, to have it followed.'],
  'table-added': [
    'warning',
    'Stop the run and start it again to copy it, or exclude it in the mapping.',
  ],
  'table-dropped': ['info', 'Nothing to do.'],
  'column-added': ['info', 'Nothing to do.'],
  'not-carried': ['info', 'Make them in the target by hand, if they are needed.'],
  'target-unfit': ['error', 'Correct the target or the mapping, then run again.'],
  'target-has-rows': [
    'error',
    'Empty it, or set existingRows in the mapping: "replace" makes it match the source, and "keep" leaves its other rows.',
  ],
  'value-refused': ['error', 'Correct the values, or give the mapping a policy for them.'],
  'values-altered': ['info', "Nothing to do. Each row is listed among the run's items."],
  'rows-set-aside': [
    'error',
    'See why with "crossdock tables set-aside". Correct the rows, the target or the mapping, then retry them.',
  ],
  'too-many-refused': ['error', 'Correct the mapping or the target, then run again.'],
  'schema-changed': [
    'error',
    'Make the mapping fit the change, then run with --recopy. That reads the table again, or drops the copy of one that is gone.',
  ],
  'position-lost': [
    'error',
    'Run with --recopy. It takes a new snapshot, and writes only what differs.',
  ],
  'slot-unknown': [
    'error',
    'If another target is being fed under this name, choose another name. Otherwise abandon the table set, and run it again.',
  ],
  'log-retained': ['warning', 'Run the table set again, or abandon it.'],
  'publication-left': ['warning', 'Drop it as its owner.'],
  'not-copied': ['error', 'Run the table set, or start its run again, and wait until it follows.'],
  'rows-differ': ['error', 'Find out what changed them, then verify with --repair.'],
  'rows-changing': [
    'warning',
    'Nothing to do. The cutover compares them while writes are stopped.',
  ],
  'deletes-unknown': [
    'warning',
    'Look for them by hand. Crossdock cannot tell them from the rows that the target had.',
  ],
  'rows-repaired': ['warning', 'They are right again. Find out what changed them.'],
  'tables-unverified': ['info', 'Nothing to do.'],
  'writes-not-stopped': [
    'error',
    'Find what still writes to the source and stop it, then cut over again.',
  ],
  'constraint-failed': ['error', 'Correct the rows in the source, or the mapping, then run again.'],
  'handed-over': ['error', 'Nothing to do.'],
  'cut-over': [
    'error',
    'Nothing is copied over it. To start anew all the same, abandon the table set first.',
  ],
  'cluster-refused': [
    'error',
    "Act on the broker's reason, then run again. Finished work is kept.",
  ],
  'cluster-too-old': ['error', 'Upgrade it. Crossdock is made for Kafka 3.5 and later.'],
  'cluster-changed': [
    'error',
    "Correct the topic set's clusters and routes, or give the new set another name.",
  ],
  'ledger-damaged': [
    'error',
    'Move the groups back by hand, delete that topic, and start the topic set anew.',
  ],
  'no-topics': ['error', 'Check the spelling, and that this user may describe the topics.'],
  'topic-added': ['warning', 'Start the run again to copy it, or exclude it.'],
  'target-has-records': [
    'error',
    'Delete it on the target, or exclude it. Copies are never mixed with other records.',
  ],
  'setting-carried': ['info', 'Nothing to do.'],
  'setting-differs': ['warning', 'If it matters to the application, change it on the target.'],
  'schema-ids': [
    'warning',
    "Give the target's registry the same ids, or go on using this registry.",
  ],
  'transaction-open': [
    'warning',
    'Nothing from there on is copied until it ends. If it never does, have it aborted.',
  ],
  'topic-changed': [
    'error',
    'Find out why. If records are affected, roll back, abandon the topic set and start it anew.',
  ],
  'records-lost': [
    'error',
    "Raise the source's retention or the rate. To go on without those records, run with --accept.",
  ],
  'stray-records': [
    'error',
    'Stop that producer. To go on, with its records on the target alone, run with --accept.',
  ],
  'late-records': [
    'error',
    'Move that producer. Then roll back, which has every group read them, or send them again yourself and run with --accept.',
  ],
  'record-refused': [
    'error',
    "Change that topic's setting, such as max.message.bytes, then run with --accept.",
  ],
  'records-unreadable': [
    'error',
    'Have the broker repair or delete those records, then run with --accept.',
  ],
  'records-differ': [
    'error',
    'Move no clients. Find out what changed them, then abandon the topic set and copy it anew.',
  ],
  'gap-accepted': ['warning', 'Nothing to do. It was accepted.'],
  'group-split': [
    'error',
    'A consumer talks to one cluster, so route these topics to the same one.',
  ],
  'group-reads-others': [
    'warning',
    'Add them to the topic set. If it no longer needs them, move it with --accept once it has halted.',
  ],
  'group-not-empty': ['error', 'Stop them. Then move the group again, or roll it back.'],
  'group-not-started': [
    'error',
    'Its offsets are in place. Start it, then move it again, or roll it back.',
  ],
  'group-rewind': [
    'error',
    'Find out who committed there. To have those records read again, move it with --accept.',
  ],
  'group-on-both-sides': [
    'error',
    'Stop those members, as both sides get the same records. Then move the group with --accept, or roll it back.',
  ],
  'groups-not-moved': [
    'error',
    'Move them first. If they are no longer in use, cut over with --accept.',
  ],
  'records-unread': [
    'error',
    'Let the group read on where it is. To go on without them, move it with --accept.',
  ],
  'offset-absent': [
    'warning',
    'There it starts where its own auto.offset.reset says. To decide that yourself, seek it.',
  ],
  'offset-invalid': ['error', 'Seek it to an offset that exists, then move it again.'],
  'copy-behind': [
    'error',
    'Raise the rate or add a worker, or end the open transaction. Then move it again, or roll it back.',
  ],
  'producers-not-stopped': ['error', 'Stop that producer and try again, or roll back.'],
  'hook-failed': ['error', 'Try it by hand to see its output. Then try again, or roll back.'],
  'action-needed': ['warning', 'A hook can do this for you.'],
  'nothing-to-move': ['info', 'Nothing to do.'],
  'hold-lost': ['error', 'See the status for where the clients stand, as they may be stopped.'],
  'nothing-copies': ['warning', 'Run the topic set.'],
  'rehearsal-left': ['warning', 'Rehearse again or abandon the topic set, as either removes it.'],
  interrupted: ['warning', 'Run again. It goes on from where it stopped.'],
  'internal-error': ['error', "Run again. If it recurs, report it with the run's log."],
} as const satisfies Record<string, readonly [Severity, string]>;

export type FindingCode = keyof typeof catalogue;
export const isFindingCode = (code: string): code is FindingCode => Object.hasOwn(catalogue, code);
type FindingDetails = Partial<Pick<Finding, 'severity' | 'remedy' | 'path'>>;

export function finding(code: FindingCode, message: string, details: FindingDetails = {}): Finding {
  const [severity, remedy] = catalogue[code];
  return {
    code,
    severity: details.severity ?? severity,
    message,
    remedy: details.remedy ?? remedy,
    ...(details.path === undefined ? {} : { path: details.path }),
  };
}

/** An expected failure, already put in the admin's terms. */
export class Problem extends Error {
  readonly finding: Finding;
  /** The form field or flag at fault, where there is one. */
  readonly field: string | undefined;

  constructor(reason: Finding, field?: string) {
    super(reason.message);
    this.finding = reason;
    this.field = field;
  }
}

export function invalidInput(message: string, remedy: string, field?: string): Problem {
  return new Problem(finding('invalid-input', message, { remedy }), field);
}
